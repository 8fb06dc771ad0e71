# Prometheus alert rules for a mesh. docs/monitoring.md says what to do about each.
# Every node reports the mesh's gauges, so those are taken with max. The job's name must begin with parley.
# last_over_time keeps a restart, or any scrape that fails, from resolving an alert.
groups:
  - name: parley-nodes
    rules:
      - alert: ParleyNodeDown
        expr: up{job=~"parley.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer, or refuses Prometheus's token."
      - alert: ParleyLogContradicted
        expr: parley_log_contradicted == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has found that the log contradicts its last checkpoint."
      - alert: ParleyAppendsFailing
        expr: sum by (job, instance) (rate(parley_appends_total{result="error"}[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write to the log."
      - alert: ParleyReactorsStopped
        expr: max by (job) (parley_reactors_running) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No node runs the reactors, so no timer fires and nobody is told of anything.
      - alert: ParleyReactorBehind
        expr: max by (job, reactor) (parley_reactor_lag_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The reactor {{ $labels.reactor }} is over a minute behind."
      - alert: ParleyViewsBehind
        expr: max by (job, instance) (parley_view_lag_seconds) > 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The views of {{ $labels.instance }} are over 10 s behind the log."
      - alert: ParleyGaugesUnread
        expr: sum by (job, instance) (increase(parley_unread_gauges_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot read some gauges, so the alerts on them cannot fire."

  - name: parley-people
    rules:
      - alert: ParleyActionInDoubt
        expr: max by (job) (last_over_time(parley_actions_in_doubt[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Actions that may or may not have happened: {{ $value }}. See: parley actions --status in_doubt"
      - alert: ParleyCallHeld
        expr: max by (job, state) (last_over_time(parley_calls_open{state=~"diverged|restored"}[2m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Calls that wait for a person as {{ $labels.state }}: {{ $value }}. See: parley calls --status waiting"
      - alert: ParleyApprovalWaiting
        expr: max by (job) (last_over_time(parley_approval_age_seconds[2m])) > 15 * 60
        labels: {severity: warning}
        annotations:
          summary: "An approval has waited for over 15 minutes. See: parley approvals"
      - alert: ParleyGuardAlert
        expr: sum by (job, rule) (increase(parley_alerts_total{rule=~"tampering|contradiction|unaccounted"}[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "The alert {{ $labels.rule }} was raised. See: parley alerts"
      - alert: ParleyChannelFailing
        expr: max by (job, channel) (last_over_time(parley_notices_failing{channel!=""}[2m])) > 0 or max by (job, channel) (last_over_time(parley_channel_disabled[2m])) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The channel {{ $labels.channel }} has not taken some posts, so people have not been told."

  - name: parley-work
    rules:
      - alert: ParleyCallsFailing
        expr: >-
          sum by (job) (increase(parley_calls_ended_total{status=~"failed|timed_out"}[10m])) >= 5
          and sum by (job) (rate(parley_calls_ended_total{status=~"failed|timed_out"}[10m])) / sum by (job) (rate(parley_calls_ended_total[10m])) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over a tenth of all calls fail. See: parley calls --status failed"
      - alert: ParleyCallsUnclaimed
        expr: max by (job, agent) (last_over_time(parley_call_queue_age_seconds[2m])) > 5 * 60
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.agent }} has left a call unclaimed for over 5 minutes."
      - alert: ParleyInboxBehind
        expr: max by (job, agent) (last_over_time(parley_inbox_age_seconds[2m])) > 15 * 60
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.agent }} has left mail unread for over 15 minutes."
      - alert: ParleyDeadLetters
        expr: max by (job) (last_over_time(parley_dead_letters[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Events that are parked: {{ $value }}. See: parley dead-letters"
      - alert: ParleyPackageDown
        expr: max by (job, package) (avg_over_time(parley_package_up[5m]) < 0.5 and last_over_time(parley_package_up[2m]) >= 0)
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "The package is mostly down. See: parley logs {{ $labels.package }}"
      - alert: ParleyPackagesCrashing
        expr: sum by (job) (increase(parley_package_crashes_total[15m])) >= 3
        labels: {severity: warning}
        annotations:
          summary: "Packages have crashed three times in 15 minutes. See: parley ps"

  - name: parley-gateway
    rules:
      - alert: ParleyServerDown
        expr: min by (job, server) (last_over_time(parley_gateway_server_up[2m])) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A node cannot use the server. See: parley servers show {{ $labels.server }}"
      - alert: ParleyToolChanged
        expr: max by (job, server) (last_over_time(parley_gateway_tools_changed[2m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A pinned tool has changed, and is withheld. See: parley servers diff {{ $labels.server }}"
