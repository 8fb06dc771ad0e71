# promtool test rules monitoring/alerts_test.yml
# Each test has a time at which its alert must be silent, and one at which it must fire.
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="parley",instance="a"}', values: 1 0x5}
      - {series: 'up{job="other",instance="x"}', values: 0x5}
    alert_rule_test:
      - {alertname: ParleyNodeDown, eval_time: 2m}
      - alertname: ParleyNodeDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {job: parley, severity: critical, instance: a}
            exp_annotations: {summary: "a does not answer, or refuses Prometheus's token."}

  - interval: 1m
    input_series:
      - {series: 'parley_log_contradicted{job="parley",instance="a"}', values: 0 0 1}
    alert_rule_test:
      - {alertname: ParleyLogContradicted, eval_time: 1m}
      - alertname: ParleyLogContradicted
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: parley, severity: critical, instance: a}
            exp_annotations: {summary: "a has found that the log contradicts its last checkpoint."}

  - interval: 1m
    input_series:
      - {series: 'parley_appends_total{job="parley",instance="a",result="error"}', values: 0 1x9 2+5x9}
      - {series: 'parley_appends_total{job="parley",instance="b",result="conflict"}', values: 0+9x20}
    alert_rule_test:
      - {alertname: ParleyAppendsFailing, eval_time: 5m}
      - alertname: ParleyAppendsFailing
        eval_time: 18m
        exp_alerts:
          - exp_labels: {job: parley, severity: critical, instance: a}
            exp_annotations: {summary: "a cannot write to the log."}

  - interval: 1m
    input_series:
      - {series: 'parley_reactors_running{job="parley",instance="a"}', values: 1x5 0x5}
      - {series: 'parley_reactors_running{job="parley",instance="b"}', values: 0x11}
    alert_rule_test:
      - {alertname: ParleyReactorsStopped, eval_time: 5m}
      - alertname: ParleyReactorsStopped
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: parley, severity: critical}
            exp_annotations: {summary: "No node runs the reactors, so no timer fires and nobody is told of anything."}

  - interval: 1m
    input_series:
      - {series: 'parley_reactor_lag_seconds{job="parley",instance="a",reactor="relay"}', values: 30x9 90x9}
    alert_rule_test:
      - {alertname: ParleyReactorBehind, eval_time: 9m}
      - alertname: ParleyReactorBehind
        eval_time: 18m
        exp_alerts:
          - exp_labels: {job: parley, severity: warning, reactor: relay}
            exp_annotations: {summary: "The reactor relay is over a minute behind."}

  - interval: 1m
    input_series:
      - {series: 'parley_view_lag_seconds{job="parley",instance="a",view="calls"}', values: 1x9 20x9}
    alert_rule_test:
      - {alertname: ParleyViewsBehind, eval_time: 9m}
      - alertname: ParleyViewsBehind
        eval_time: 18m
        exp_alerts:
          - exp_labels: {job: parley, severity: warning, instance: a}
            exp_annotations: {summary: "The views of a are over 10 s behind the log."}

  - interval: 1m
    input_series:
      - {series: 'parley_unread_gauges_total{job="parley",instance="a",gauge="parley_dead_letters"}', values: 0+4x30}
    alert_rule_test:
      - {alertname: ParleyGaugesUnread, eval_time: 10m}
      - alertname: ParleyGaugesUnread
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: parley, severity: warning, instance: a}
            exp_annotations: {summary: "a cannot read some gauges, so the alerts on them cannot fire."}

  - interval: 1m
    input_series:
      - {series: 'parley_actions_in_doubt{job="parley",instance="a"}', values: 0 2x9}
      - {series: 'parley_actions_in_doubt{job="parley",instance="b"}', values: 0 2x9}
    alert_rule_test:
      - {alertname: ParleyActionInDoubt, eval_time: 3m}
      - alertname: ParleyActionInDoubt
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: parley, severity: critical}
            exp_annotations: {summary: "Actions that may or may not have happened: 2. See: parley actions --status in_doubt"}

  - interval: 1m
    input_series:
      - {series: 'parley_calls_open{job="parley",instance="a",state="diverged"}', values: 1x20}
      - {series: 'parley_calls_open{job="parley",instance="a",state="approval"}', values: 5x20}
    alert_rule_test:
      - {alertname: ParleyCallHeld, eval_time: 10m}
      - alertname: ParleyCallHeld
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: parley, severity: warning, state: diverged}
            exp_annotations: {summary: "Calls that wait for a person as diverged: 1. See: parley calls --status waiting"}

  - interval: 1m
    input_series:
      - {series: 'parley_approval_age_seconds{job="parley",instance="a"}', values: 0+60x20}
    alert_rule_test:
      - {alertname: ParleyApprovalWaiting, eval_time: 15m}
      - alertname: ParleyApprovalWaiting
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: parley, severity: warning}
            exp_annotations: {summary: "An approval has waited for over 15 minutes. See: parley approvals"}

  - interval: 1m
    input_series:
      - {series: 'parley_alerts_total{job="parley",instance="a",rule="contradiction"}', values: 0x4 1x9}
      - {series: 'parley_alerts_total{job="parley",instance="a",rule="dead_letter"}', values: 0+1x14}
    alert_rule_test:
      - {alertname: ParleyGuardAlert, eval_time: 4m}
      - alertname: ParleyGuardAlert
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: parley, severity: critical, rule: contradiction}
            exp_annotations: {summary: "The alert contradiction was raised. See: parley alerts"}

  - interval: 1m
    input_series:
      - {series: 'parley_notices_failing{job="parley",instance="a",channel="ops"}', values: 1x20}
      - {series: 'parley_notices_failing{job="parley",instance="a"}', values: 3x20}
      - {series: 'parley_channel_disabled{job="parley",instance="a",channel="gone"}', values: 1x20}
    alert_rule_test:
      - {alertname: ParleyChannelFailing, eval_time: 5m}
      - alertname: ParleyChannelFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: parley, severity: warning, channel: ops}
            exp_annotations: {summary: "The channel ops has not taken some posts, so people have not been told."}
          - exp_labels: {job: parley, severity: warning, channel: gone}
            exp_annotations: {summary: "The channel gone has not taken some posts, so people have not been told."}

  - interval: 1m
    input_series:
      - {series: 'parley_calls_ended_total{job="parley",instance="a",status="succeeded"}', values: 0+100x40}
      - {series: 'parley_calls_ended_total{job="parley",instance="b",status="failed"}', values: 0+5x19 150+50x20}
    alert_rule_test:
      - {alertname: ParleyCallsFailing, eval_time: 19m}
      - alertname: ParleyCallsFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: parley, severity: warning}
            exp_annotations: {summary: "Over a tenth of all calls fail. See: parley calls --status failed"}

  - interval: 1m
    input_series:
      - {series: 'parley_call_queue_age_seconds{job="parley",instance="a",agent="billing"}', values: 0+60x10}
    alert_rule_test:
      - {alertname: ParleyCallsUnclaimed, eval_time: 5m}
      - alertname: ParleyCallsUnclaimed
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: parley, severity: warning, agent: billing}
            exp_annotations: {summary: "billing has left a call unclaimed for over 5 minutes."}

  - interval: 1m
    input_series:
      - {series: 'parley_inbox_age_seconds{job="parley",instance="a",agent="support"}', values: 0+60x20}
    alert_rule_test:
      - {alertname: ParleyInboxBehind, eval_time: 15m}
      - alertname: ParleyInboxBehind
        eval_time: 18m
        exp_alerts:
          - exp_labels: {job: parley, severity: warning, agent: support}
            exp_annotations: {summary: "support has left mail unread for over 15 minutes."}

  - interval: 1m
    input_series:
      - {series: 'parley_dead_letters{job="parley",instance="a"}', values: 0 3x5 stale 3 3}
    alert_rule_test:
      - {alertname: ParleyDeadLetters, eval_time: 3m}
      - alertname: ParleyDeadLetters
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: parley, severity: warning}
            exp_annotations: {summary: "Events that are parked: 3. See: parley dead-letters"}

  - interval: 1m
    input_series:
      - {series: 'parley_package_up{job="parley",instance="a",package="refunds"}', values: 1 1 0 1 1 1 1 1 1 0 0 1 0 0 1 0 0 1 0 0}
    alert_rule_test:
      - {alertname: ParleyPackageDown, eval_time: 8m}
      - alertname: ParleyPackageDown
        eval_time: 18m
        exp_alerts:
          - exp_labels: {job: parley, severity: warning, package: refunds}
            exp_annotations: {summary: "The package is mostly down. See: parley logs refunds"}

  - interval: 1m
    input_series:
      - {series: 'parley_gateway_server_up{job="parley",instance="a",server="files"}', values: 1x10}
      - {series: 'parley_gateway_server_up{job="parley",instance="b",server="files"}', values: 1 0x9}
    alert_rule_test:
      - {alertname: ParleyServerDown, eval_time: 3m}
      - alertname: ParleyServerDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: parley, severity: warning, server: files}
            exp_annotations: {summary: "A node cannot use the server. See: parley servers show files"}

  - interval: 1m
    input_series:
      - {series: 'parley_gateway_tools_changed{job="parley",instance="a",server="files"}', values: 0 0 1}
    alert_rule_test:
      - {alertname: ParleyToolChanged, eval_time: 1m}
      - alertname: ParleyToolChanged
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: parley, severity: warning, server: files}
            exp_annotations: {summary: "A pinned tool has changed, and is withheld. See: parley servers diff files"}

  - interval: 1m
    input_series:
      - {series: 'parley_package_crashes_total{job="parley",instance="a"}', values: 0 1x19 2+1x5}
    alert_rule_test:
      - {alertname: ParleyPackagesCrashing, eval_time: 10m}
      - alertname: ParleyPackagesCrashing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: parley, severity: warning}
            exp_annotations: {summary: "Packages have crashed three times in 15 minutes. See: parley ps"}
