groups:
  - name: skstgcl
    rules:
      - alert: SkstgclIncident
        # The second half keeps the alert firing while a watcher restarts, so that it pages once.
        expr: |
          max by (job, service) (skstgcl_incident)
          or (
            max by (job, service) (ALERTS{alertname="SkstgclIncident"})
            unless on (job) skstgcl_step_seconds
            and on (job) last_over_time(skstgcl_step_seconds[1h])
          )
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.service }} is anomalous"
          description: >-
            {{ range printf "skstgcl_incident_observed{job=%q, service=%q}" $labels.job $labels.service | query -}}
            {{ $series := printf "skstgcl_incident_expected{job=%q, instance=%q, id=%q}" .Labels.job .Labels.instance .Labels.id -}}
            Incident {{ .Labels.id }}:
            {{ if eq (print .Value) "NaN" }}it has stopped reporting.
            {{ else }}{{ .Labels.metric }} reached {{ humanize .Value }},
            where {{ query $series | first | value | humanize }} was expected.
            {{ end }}{{ end }}

      - alert: SkstgclWatcherStalled
        expr: skstgcl_last_row_age_seconds - skstgcl_step_seconds - skstgcl_delay_seconds > 600
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "The watcher {{ $labels.instance }} is {{ humanizeDuration $value }} behind"
          description: No new incident can page. Its log gives the reason.

      - alert: SkstgclWatcherDown
        expr: |
          max by (job) (last_over_time(skstgcl_step_seconds[1d]))
          unless on (job) skstgcl_step_seconds
          or on () absent(last_over_time(skstgcl_step_seconds[1d]))
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Prometheus cannot scrape the skstgcl watcher
          description: No new incident can page.

      - alert: SkstgclIncidentMissed
        expr: increase(skstgcl_missed_incidents_total[1h]) > 0
        labels:
          severity: warning
        annotations:
          summary: "An incident came and went while the watcher {{ $labels.instance }} was behind"
          description: It is in incidents.jsonl, in the watcher's state folder.

      - alert: SkstgclRefitsFailing
        expr: increase(skstgcl_refit_failures_total[6h]) > 3
        labels:
          severity: warning
        annotations:
          summary: "The watcher {{ $labels.instance }} cannot renew its model"
          description: It scores with the old one. Its log gives the reason.

      - alert: SkstgclSavesFailing
        expr: increase(skstgcl_save_failures_total[1h]) > 0
        labels:
          severity: warning
        annotations:
          summary: "The watcher {{ $labels.instance }} cannot write its state"
          description: It still pages, but a restart may repeat an incident.
