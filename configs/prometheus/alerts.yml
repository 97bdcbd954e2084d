groups:
  - name: trunkline-mesh
    rules:
      - alert: TrunklineDown
        expr: up{job="trunkline"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes"

      - alert: TrunklineRestarting
        expr: resets(trunkline_uptime_seconds[15m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting"

      - alert: TrunklineLinkDown
        expr: trunkline_link_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has lost its link to {{ $labels.peer }}, or some lanes"

      - alert: TrunklineNoRoute
        expr: trunkline_route_hops == 0
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no route to {{ $labels.destination }}"

      - alert: TrunklineRouteFlapping
        expr: increase(trunkline_route_changes_total[10m]) > 10
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps changing its route to {{ $labels.destination }}"

      - alert: TrunklineLinkLossy
        expr: trunkline_link_loss_ratio > 0.02
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} loses over 2% of its packets to {{ $labels.peer }}"

      - alert: TrunklinePeerRefused
        expr: |
          rate(trunkline_connections_refused_total{
            port="broker", reason=~"tls|not_a_gateway|wrong_secret|version"}[2m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing a link: {{ $labels.reason }}"

  - name: trunkline-workers
    rules:
      # The other reasons are what a client asked for, such as a time to live.
      - alert: TrunklineFramesLost
        expr: |
          sum without (core, worker) (increase(trunkline_frames_dropped_total{
            reason=~"unreachable|destination_lost|given_up"}[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} dropped frames for another gateway: {{ $labels.reason }}"

      - alert: TrunklineSubscriberEvicted
        expr: |
          sum without (core, worker) (
            increase(trunkline_clients_evicted_total{reason="stalled_subscriber"}[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} disconnected a subscriber that had stopped reading"

      - alert: TrunklineWorkerSaturated
        expr: rate(trunkline_worker_busy_seconds_total[5m]) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Core {{ $labels.core }} of {{ $labels.instance }} is over 90% busy"

      - alert: TrunklinePoolFilling
        expr: trunkline_pool_used_bytes / trunkline_pool_size_bytes > 0.7
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.pool }} pool of {{ $labels.instance }} is over 70% full"

      - alert: TrunklineDpdkPortDown
        expr: trunkline_dpdk_port_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The DPDK port for {{ $labels.port }} of {{ $labels.instance }} has no link"

      - alert: TrunklineLinkNotOnDpdk
        expr: trunkline_link_dpdk_fallback == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The link from {{ $labels.instance }} to {{ $labels.peer }} has fallen back to uring"

  - name: trunkline-upkeep
    rules:
      - alert: TrunklineCertificateExpiring
        expr: trunkline_certificate_expiry_timestamp_seconds{kind!="crl"} - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.kind }} certificate of {{ $labels.instance }} has under 30 days left"

      - alert: TrunklineCertificateExpiringNow
        expr: trunkline_certificate_expiry_timestamp_seconds{kind!="crl"} - time() < 3 * 86400
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.kind }} certificate of {{ $labels.instance }} has under 3 days left"

      # Lists are often issued for a week or a month.
      - alert: TrunklineRevocationListExpiring
        expr: trunkline_certificate_expiry_timestamp_seconds{kind="crl"} - time() < 2 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The revocation list of {{ $labels.instance }} has under 2 days left"

      - alert: TrunklineReloadFailed
        expr: increase(trunkline_reloads_total{result="failed"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused a reload in the last hour, and kept its settings"

  - name: trunkline-store
    rules:
      - alert: TrunklineStoreFailing
        expr: trunkline_store_failing == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "the store of {{ $labels.instance }} is full or its disk fails"

      # Without admin_password a scrape names gateways, but only the tenant of a queue or a durable.
      - alert: TrunklineStoreShareFull
        expr: trunkline_store_share_full == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ or $labels.name $labels.tenant }} has used its share of the store of {{ $labels.instance }}"

      - alert: TrunklineFramesHeldLong
        expr: trunkline_store_held_age_seconds > 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has held frames for {{ or $labels.name $labels.tenant }} for over an hour"

      - alert: TrunklineStoredFramesLost
        expr: increase(trunkline_store_frames_lost_total{reason!="let_go"}[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has lost stored frames: {{ $labels.reason }}"
