# Example rules for Prometheus, for a scrape job named kenpin. Fit the times to what your callers can wait.
groups:
  - name: kenpin
    rules:
      - alert: KenpinUnreachable
        expr: up{job="kenpin"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "The gateway or its database does not answer."}
      - alert: KenpinNotReady
        expr: kenpin_up == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Photos are not answered: {{ $labels.dependency }} is down. Run kenpin doctor."}
      - alert: KenpinPhotosWait
        expr: kenpin_queue_oldest_seconds{queue="inference"} > 60
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Photos wait for more than a minute. Add inference workers."}
      - alert: KenpinWorkWithoutWorker
        expr: kenpin_queue_waiting > 0 and on (job, instance, queue) kenpin_workers == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Work waits in the queue {{ $labels.queue }}, which has no worker."}
      - alert: KenpinWebhooksLate
        expr: kenpin_queue_oldest_seconds{queue="delivery"} > 900
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "An event has not reached its webhook for 15 minutes. See the page Webhooks."}
      - alert: KenpinReviewsLate
        expr: kenpin_queue_oldest_seconds{queue="review"} > 8 * 3600
        labels: {severity: warning}
        annotations: {summary: "A photo has waited for a reviewer for eight hours."}
      - alert: KenpinJobsFail
        expr: kenpin_recent_events{type="job.failed"} >= 5
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} jobs of {{ $labels.project }} failed in five minutes."}
      - alert: KenpinDiskFilling
        expr: predict_linear(kenpin_disk_free_bytes[6h], 3 * 86400) < kenpin_disk_floor_bytes
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "At this rate, new photos will be refused within three days."}
