"""The shipped alert rules, under Prometheus's own tool."""

import json
import re
from pathlib import Path

RULES = Path(__file__).resolve().parents[2] / "config/alerts.yaml"

# For each alert: its series, each with the values of a healthy daemon and of a sick one, a minute apart.
CASES = {
    "Down": {'up{job="predictd"}': ("1x30", "0x30")},
    "Restarting": {"predictd_uptime_seconds": ("0+60x15 0+60x15", "0+60x7 0+60x7 0+60x7 0+60x7")},
    "Overloaded": {
        'predictd_request_errors_total{model="m",cause="overloaded"}': ("0+1x30", "0+6x30"),
        'predictd_request_errors_total{model="m",cause="timed_out"}': ("0+1x30", "0+6x30"),
        'predictd_request_errors_total{model="m",cause="bad_input"}': ("0+500x30", "0x30"),
        'predictd_requests_total{model="m"}': ("0+1000x30", "0+1000x30"),
    },
    "Failing": {'predictd_errors_total{cause="system"}': ("1x30", "0x28 1 1")},
    "BadRequests": {'predictd_errors_total{cause="unknown_model"}': ("0+1x30", "0+100x30")},
    "SlowQueue": {
        'predictd_queue_seconds_bucket{le="0.004096"}': ("0+995x30", "0+900x30"),
        'predictd_queue_seconds_bucket{le="0.008192"}': ("0+1000x30", "0+1000x30"),
        'predictd_queue_seconds_bucket{le="+Inf"}': ("0+1000x30", "0+1000x30"),
    },
    "WorkersBusy": {
        'predictd_worker_busy_seconds_total{worker="0"}': ("0+59x30", "0+59x30"),
        'predictd_worker_busy_seconds_total{worker="1"}': ("0+5x30", "0+55x30"),
        'predictd_worker_busy_seconds_total{worker="http"}': ("0+1x30", "0+1x30"),
    },
    "NearlyFull": {
        'predictd_connections{worker="0"}': ("50x30", "50x30"),
        'predictd_connections{worker="1"}': ("5x30", "45x30"),
        "predictd_max_connections": ("100x30", "100x30"),
    },
    "DroppingConnections": {'predictd_connections_dropped_total{cause="denied"}': ("0+1x30", "0+60x30")},
    "ReloadFailed": {"predictd_last_reload_failed": ("1x20 0x10", "0x20 1x10")},
    "PublishFailed": {'predictd_publishes_total{result="failed"}': ("2x30", "0x25 1x5")},
}


def scenario(alert, is_sick):
    firing = [{"labels": f'{{alertname="Predictd{alert}"}}', "value": 1}]
    return {
        "name": f"{alert}, {'sick' if is_sick else 'healthy'}",
        "interval": "1m",
        "input_series": [{"series": name, "values": values[is_sick]} for name, values in CASES[alert].items()],
        "promql_expr_test": [
            {
                "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                "eval_time": "30m",
                "exp_samples": firing * is_sick,
            }
        ],
    }


def test_each_rule_fires_for_its_trouble_alone(promtool, tmp_path):
    assert re.findall(r"alert: Predictd(\w+)", RULES.read_text()) == list(CASES)
    promtool("check", "rules", "--lint-fatal", RULES)
    scenarios = [scenario(alert, is_sick) for alert in CASES for is_sick in (False, True)]
    (tmp_path / "tests.yaml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": scenarios}))
    promtool("test", "rules", tmp_path / "tests.yaml")
