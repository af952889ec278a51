groups:
  - name: skstgcl
    rules:
      - alert: SkstgclIncident
        # Without `instance`, two watchers of one job give one alert. The second half keeps it
        # firing while no watcher can be scraped, so that a restart does not page again.
        expr: |
          max by (job, service, urgency, team) (skstgcl_incident)
          or (
            max by (job, service, urgency, team) (ALERTS{alertname="SkstgclIncident"})
            unless on (job) skstgcl_step_seconds
            and on (job) last_over_time(skstgcl_step_seconds[1h])
          )
        labels:
          severity: '{{ if eq $labels.urgency "notice" }}warning{{ else }}critical{{ end }}'
        annotations:
          # A summary's value is its time, so topk takes the latest wording.
          summary: >-
            {{ with printf "topk(1, last_over_time(skstgcl_incident_summary{job=%q, service=%q, urgency=%q}[1h]))" $labels.job $labels.service $labels.urgency | query -}}
            {{ . | first | label "headline" }}{{ else }}{{ $labels.service }} is anomalous{{ end }}
          description: >-
            {{ with printf "topk(1, last_over_time(skstgcl_incident_summary{job=%q, service=%q, urgency=%q}[1h]))" $labels.job $labels.service $labels.urgency | query -}}
            {{ . | first | label "summary" }} (Incident {{ . | first | label "id" }}){{ end }}
          runbook_url: >-
            {{ with printf "last_over_time(skstgcl_incident_links{job=%q, service=%q}[1h])" $labels.job $labels.service | query }}{{ . | first | label "runbook" }}{{ end }}
          dashboard_url: >-
            {{ with printf "last_over_time(skstgcl_incident_links{job=%q, service=%q}[1h])" $labels.job $labels.service | query }}{{ . | first | label "dashboard" }}{{ end }}

      - alert: SkstgclQueryDown
        # The second half is a query that keeps failing and recovering.
        expr: |
          min by (job, query) (skstgcl_query_up) == 0
          or max by (job, query) (changes(skstgcl_query_up[30m])) > 5
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: "The query {{ $labels.query }} fails or finds no series"
          description: No incident in its metric can page. The watcher's log gives the reason.

      - alert: SkstgclWatcherStalled
        expr: |
          min by (job) (skstgcl_last_row_age_seconds - skstgcl_step_seconds - skstgcl_delay_seconds)
          > 600
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "The skstgcl watcher is {{ humanizeDuration $value }} behind"
          description: No new incident can page. Its log gives the reason.

      - alert: SkstgclWatcherDown
        # After a day the alert holds itself, unless the job is no longer scraped and another is.
        expr: |
          (
            max by (job) (last_over_time(skstgcl_step_seconds[1d]))
            or max by (job) (ALERTS{alertname="SkstgclWatcherDown", job!=""}) and on (job) up
            or max by (job) (ALERTS{alertname="SkstgclWatcherDown", job!=""})
              unless on () skstgcl_step_seconds
          ) unless on (job) skstgcl_step_seconds
          or on () absent(skstgcl_step_seconds)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Prometheus cannot scrape the skstgcl watcher
          description: No new incident can page.

      - alert: SkstgclWatcherDown
        # One of several. A watcher that has come back under another address is not missed.
        expr: |
          max by (job, instance) (
            last_over_time(skstgcl_step_seconds[1d])
            or ALERTS{alertname="SkstgclWatcherDown", severity="warning"}
          )
          unless on (job, instance) skstgcl_step_seconds
          and on (job) skstgcl_step_seconds
          and on (job, instance) (
            up == 0
            or last_over_time(skstgcl_step_seconds[1d]) and on (job) (
              count by (job) (skstgcl_step_seconds)
              < quantile_over_time(0.9, count by (job) (skstgcl_step_seconds)[1d:5m])
            )
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Prometheus cannot scrape the skstgcl watcher {{ $labels.instance }}"
          description: Another watcher of its job still pages.

      - alert: SkstgclWatcherStalled
        # One of several.
        expr: |
          skstgcl_last_row_age_seconds - skstgcl_step_seconds - skstgcl_delay_seconds > 600
          and on (job)
          skstgcl_last_row_age_seconds - skstgcl_step_seconds - skstgcl_delay_seconds <= 600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The watcher {{ $labels.instance }} is {{ humanizeDuration $value }} behind"
          description: Another watcher of its job still pages.

      # increase() misses what a counter held at its first scrape, so each rule has a second half.
      - alert: SkstgclIncidentMissed
        # This counter is saved with the state, so it is held against its job's earlier value.
        expr: |
          increase(skstgcl_missed_incidents_total[1h]) > 0
          or (
            skstgcl_missed_incidents_total > 0
            unless skstgcl_missed_incidents_total offset 1h
            unless skstgcl_missed_incidents_total <= on (job) group_left ()
              max by (job) (last_over_time(skstgcl_missed_incidents_total[1w] offset 1h))
          )
        labels:
          severity: warning
        annotations:
          summary: "A page came and went while the watcher {{ $labels.instance }} was behind"
          description: It is in incidents.jsonl, in the watcher's state folder.

      - alert: SkstgclRefitsFailing
        expr: |
          increase(skstgcl_refit_failures_total[12h]) > 3
          or (skstgcl_refit_failures_total > 3 unless skstgcl_refit_failures_total offset 12h)
        labels:
          severity: warning
        annotations:
          summary: "The watcher {{ $labels.instance }} cannot renew its model"
          description: It scores with the old one. Its log gives the reason.

      - alert: SkstgclSavesFailing
        expr: |
          increase(skstgcl_save_failures_total[1h]) > 0
          or (skstgcl_save_failures_total > 0 unless skstgcl_save_failures_total offset 1h)
        labels:
          severity: warning
        annotations:
          summary: "The watcher {{ $labels.instance }} cannot write its state"
          description: It still pages, but a restart may repeat an incident.
