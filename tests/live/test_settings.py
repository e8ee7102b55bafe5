"""Flags, variables and `--config`."""

from pathlib import Path

import pytest

from tatonne import live

GRAPH = "--agent http://127.0.0.1:1 --metrics-url http://127.0.0.1:1"
METERED = "--counter calls_total --metrics-url http://127.0.0.1:1"


@pytest.fixture
def settings_of(cli, monkeypatch):
    """The settings that `serve` would run with."""

    def parse(*arguments, **environment):
        seen = []
        monkeypatch.setattr("tatonne.live.program.serve", seen.append)
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        finished = cli("serve", *arguments)
        assert finished.returncode == 0, finished
        return seen[0]

    return parse


def test_the_variables_that_kubernetes_injects_are_not_settings(settings_of):
    settings = settings_of(POSTGRES_PORT="tcp://10.0.0.7:5432", TATONNE_METRICS_PORT="tcp://10.0.0.8:8470")
    assert (settings.postgres_port, settings.metrics_port) == (5432, 8470)


def test_every_flag_has_a_variable_and_ours_come_before_autoagoras(settings_of):
    ours = {"TATONNE_JSON_LOGS": "true", "TATONNE_LOG_LEVEL": "debug", "TATONNE_POSTGRES_PORT": "6432"}
    others = {"TATONNE_DRY_RUN": "1", "TATONNE_CONTROLS": "false", "TATONNE_SCRAPE_HEADERS": "A: b c\nD: e"}
    settings = settings_of(LOG_LEVEL="ERROR", **ours, **others)
    assert (settings.json_logs, settings.log_level, settings.postgres_port) == (True, "DEBUG", 6432)
    assert (settings.dry_run, settings.controls, settings.scrape_headers) == (True, False, {"A": "b c", "D": "e"})


def test_a_flag_comes_before_a_variable_and_that_before_the_file(settings_of):
    Path("etc").mkdir()
    Path("etc/t.toml").write_text(
        '\ufeffcounter = "calls_total"\r\ncounter-label = "plan"\nMetrics_URL = ["http://a/m"]\nstate = "s.db"\n'
        'window = "1m"\nsettle = 1\ntimeout = 1\ncost = 0.001\n[webhook_headers]\nKey = "${TOKEN}"\n'
        '[products.pro]\nstart_price = 0.03\nceiling = 0.05\ntick = 0.01\nbuyers = "Machines"\n'
        '[products."a b"]\nstart-price = 2\ncost = 0\n'
    )
    settings = settings_of(
        "--config", "etc/t.toml", "--timeout", 0.5, TATONNE_TIMEOUT="2", TATONNE_SETTLE="0", TOKEN="x"
    )
    assert (settings.window, settings.settle, settings.timeout, settings.state) == (60, 0, 0.5, "etc/s.db")
    pro, other = settings.of_product("pro"), settings.of_product("a b")
    assert (settings.bounds(pro), pro.cost, pro.buyers) == ((0.003, 0.05), 0.001, "machines")
    assert (settings.bounds(other), other.cost, settings.webhook_headers) == ((0.2, 20), 0, {"Key": "x"})
    assert live.Settings.from_file("etc/t.toml", settle=0, timeout=0.5).model_dump() == settings.model_dump()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('postgres_pasword = "hunter2"', "Did you mean 'postgres_password'"),
        ("[products.pro]\nstart_prise = 1", "products.pro: unknown key 'start_prise'"),
        ("[products.pro]\nwindow = 1", "above the first table"),
        ("[products]\npro = 0.03", "[products.NAME]"),
        ("[products.pro]\nstart_price = 0,03", "decimal point"),
        ("[products.pro]\nstart_price = -1", "products.pro.start_price = -1"),
        ('[products.pro]\nbuyers = "robots"', "'people' or 'machines'"),
        ("[products.pro]\nstart_price = 1\nfloor = 20", "products.pro: --floor"),
        ("[products.pro]\nstart_price = 1\nfloor = 2", "starting price"),
        ("[products.pro]\nstart_price = 1\ntick = 50", "--tick 50"),
        ('webhook_headers = "Authorization hunter2"', "Name: value"),
        ('webhook_headers = {Key = "$NOT_SET"}', "$NOT_SET"),
        ('webhook_body = {amount = "$prise"}', "Did you mean 'price'"),
        ('webhook_body = {plan = "$product"}', "sends no price"),
        ("holdout_share = 0.1", "--holdout-counter"),
        ("only = 3", "list of texts"),
    ],
)
def test_a_bad_file_gets_one_message(cli, text, words):
    Path("t.toml").write_text(f'counter = "calls_total"\ncounter_label = "plan"\n{text}\n')
    finished = cli("serve", "--config", "t.toml")
    assert finished.refused("t.toml", words) and "hunter2" not in finished.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "tatonne sandbox"),
        ("--agent http://127.0.0.1:1", "--metrics-url"),
        ("--agent user:hunter2@host", "http://"),
        ("--agent http://host:port", "http://"),
        ("--ceiling 0.001", "receipt cap"),
        ("--floor 1e-4 --ceiling 1e-5", "--floor"),
        ("--window soon", "window = 'soon'"),
        ("--manual 0.001", "PRODUCT=PRICE"),
        ("--manual Qm=1e-5", "not a deployment id"),
        ("--config absent.toml", "absent.toml"),
        (f"{GRAPH} --only pro", "not a deployment id"),
        (f"{GRAPH} --prometheus http://127.0.0.1:1", "exactly one"),
        (METERED, "--start-price"),
        (f"{METERED} --start-price 1 --counter rate(x[1m])", "--prometheus"),
        (f"{METERED} --counter-label plan --manual free=1", "no starting price"),
    ],
)
def test_bad_flags_get_one_message(cli, arguments, cause):
    finished = cli("serve", *arguments.split())
    assert finished.refused(cause) and "hunter2" not in finished.stderr
