import json

from tatonne.cli import options


def main(as_json: options.Json = False) -> None:
    """List the bundled scenarios."""
    from tatonne.scenario.bundled import scenarios

    titles = scenarios()
    width = max(map(len, titles))
    print(json.dumps(titles) if as_json else "\n".join(f"{name:{width}}  {title}" for name, title in titles.items()))
