# From the repository's root: docker build -f deploy/Dockerfile -t tatonne .
FROM python:3.12-slim
COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
RUN pip install --no-cache-dir '/source[postgres]' \
 && useradd --system --create-home --home-dir /data tatonne
USER tatonne
# The state and the compilation cache live here.
WORKDIR /data
VOLUME /data
# Inside a container, loopback cannot be reached. Publish the port only where it should be seen.
ENV TATONNE_METRICS_HOST=0.0.0.0 TATONNE_JSON_LOGS=true
EXPOSE 8470
# A restart mends a daemon that is stuck, and nothing else. /health is for alerts.
HEALTHCHECK --interval=2m --start-period=1m \
  CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8470/alive', timeout=10)"]
ENTRYPOINT ["tatonne"]
CMD ["serve"]
