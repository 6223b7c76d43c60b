# Prometheus alert rules for Tandem. List this file under rule_files, and scrape every broker,
# each member of a cluster included, in a job called tandem. The times are starting points.
groups:
  - name: tandem-broker
    rules:
      - alert: TandemDown
        expr: up{job="tandem"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: "Check the process, its log and /healthz."
      - alert: TandemQueuesNotServed
        expr: max by (job) (tandem_queues_serving) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No broker is serving the queues"
          description: "The disk has failed, or the cluster has no leader. /healthz says which."
      - alert: TandemDiskLow
        expr: tandem_queues_disk_low == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is refusing publishes for lack of disk space"
          description: "Consume or purge the largest queues, or give the disk more room."
      - alert: TandemDiskFailing
        expr: increase(tandem_queues_disk_failures_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "The storage of {{ $labels.instance }} failed and was reopened"
          description: "The broker's log has the cause."
      - alert: TandemCommitsSlow
        expr: histogram_quantile(0.99, rate(tandem_queues_commit_seconds_bucket[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Confirmed publishes on {{ $labels.instance }} are slow"
          description: "The disk, or the links between members, cannot keep up."
      - alert: TandemDescriptorsLow
        expr: process_open_fds{job="tandem"} / process_max_fds{job="tandem"} > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is running out of file descriptors"
          description: "Raise LimitNOFILE. Each connection takes one."

  - name: tandem-cluster
    rules:
      - alert: TandemNoLeader
        expr: max by (job) (tandem_cluster_leading) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "The cluster has no leader"
          description: "Most voters must be up and able to reach one another. Run tandem cluster status."
      - alert: TandemMemberUnreachable
        expr: tandem_cluster_voters_connected < tandem_cluster_voters and tandem_cluster_leading == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The leader cannot reach every voter"
          description: "The console's Cluster screen shows which member it is."

  - name: tandem-live
    rules:
      - alert: TandemPublishersHeld
        expr: avg_over_time(tandem_subscriptions_holding[5m]) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A slow subscriber is holding publishers back on {{ $labels.instance }}"
          description: "The console and tandem status name the subscriber and the publishers that wait."
      - alert: TandemSubscriberStalled
        expr: tandem_subscriptions_stalled > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "A subscriber on {{ $labels.instance }} has stopped reading"
          description: "It loses its oldest messages. The console and tandem status name it."
      - alert: TandemLinkDown
        expr: tandem_direct_links_down > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A subscriber cannot reach a direct publisher"
          description: "The console's map shows the link and why its dial fails."
      - alert: TandemMessagesDropped
        expr: rate(tandem_messages_dropped_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Subscriptions on {{ $labels.instance }} are losing messages"
          description: "Remove this rule if your subscribers choose the drop or latest policy."

  - name: tandem-queues
    rules:
      - alert: TandemQueueUnattended
        expr: tandem_queue_backlog_messages{queue!~".*[.]dead"} > 0 and tandem_queue_consumers == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The queue {{ $labels.queue }} has messages and no consumer"
          description: "Start its consumers, or delete the queue."
      - alert: TandemQueueGrowing
        expr: tandem_queue_backlog_messages > 1000 and deriv(tandem_queue_backlog_messages[15m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The backlog of {{ $labels.queue }} keeps growing"
          description: "Its consumers are slower than its publishers."
      - alert: TandemDeadLetters
        expr: increase(tandem_queue_dead_lettered_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Messages of {{ $labels.queue }} are being dead-lettered"
          description: "Peek at its dead-letter queue, fix the cause, and redrive."
      - alert: TandemQueueFull
        expr: increase(tandem_queue_refused_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The queue {{ $labels.queue }} is refusing messages"
          description: "It is at its size limit."
