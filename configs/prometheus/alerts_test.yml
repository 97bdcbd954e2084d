# promtool test rules alerts_test.yml. Each alert is quiet at first, and then fires for one series.
# A series has a value a minute, from time 0.
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - series: up{job="trunkline", instance="a"}
        values: 1 1 0x5
      - series: up{job="other", instance="b"}
        values: 0x7
    alert_rule_test:
      - {alertname: TrunklineDown, eval_time: 2m}
      - alertname: TrunklineDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {instance: a, job: trunkline, severity: critical}
            exp_annotations: {summary: "a does not answer scrapes"}

  - interval: 1m
    input_series:
      - series: trunkline_uptime_seconds{instance="a"}
        values: 900 5 65 5 65 5
    alert_rule_test:
      - {alertname: TrunklineRestarting, eval_time: 4m}
      - alertname: TrunklineRestarting
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "a keeps restarting"}

  - interval: 1m
    input_series:
      - series: trunkline_link_up{instance="a", peer="west"}
        values: 1 0x5
      - series: trunkline_link_up{instance="a", peer="north"}
        values: 1 1 1 0 1 1
    alert_rule_test:
      - {alertname: TrunklineLinkDown, eval_time: 2m}
      - alertname: TrunklineLinkDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {instance: a, peer: west, severity: warning}
            exp_annotations: {summary: "a has lost its link to west, or some lanes"}

  - interval: 1m
    input_series:
      - series: trunkline_route_hops{instance="a", destination="west"}
        values: 1 2 0 0
    alert_rule_test:
      - {alertname: TrunklineNoRoute, eval_time: 1m}
      - alertname: TrunklineNoRoute
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: a, destination: west, severity: critical}
            exp_annotations: {summary: "a has no route to west"}

  - interval: 1m
    input_series:
      - series: trunkline_route_changes_total{instance="a", destination="west"}
        values: 0x10 2+2x10
    alert_rule_test:
      - {alertname: TrunklineRouteFlapping, eval_time: 12m}
      - alertname: TrunklineRouteFlapping
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: a, destination: west, severity: warning}
            exp_annotations: {summary: "a keeps changing its route to west"}

  - interval: 1m
    input_series:
      - series: trunkline_link_loss_ratio{instance="a", peer="west"}
        values: 0.05x12
      - series: trunkline_link_loss_ratio{instance="a", peer="north"}
        values: 0.01x12
    alert_rule_test:
      - {alertname: TrunklineLinkLossy, eval_time: 9m}
      - alertname: TrunklineLinkLossy
        eval_time: 11m
        exp_alerts:
          - exp_labels: {instance: a, peer: west, severity: warning}
            exp_annotations: {summary: "a loses over 2% of its packets to west"}

  - interval: 1m
    input_series:
      - series: trunkline_connections_refused_total{instance="a", port="broker", reason="tls"}
        values: 0+12x15
      - series: trunkline_connections_refused_total{instance="a", port="broker", reason="incomplete"}
        values: 0+12x15
    alert_rule_test:
      - {alertname: TrunklinePeerRefused, eval_time: 9m}
      - alertname: TrunklinePeerRefused
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: a, port: broker, reason: tls, severity: warning}
            exp_annotations: {summary: "a keeps refusing a link: tls"}

  - interval: 1m
    input_series:
      - series: trunkline_frames_dropped_total{instance="a", core="2", worker="0", reason="unreachable"}
        values: 0 0 0 7
      - series: trunkline_frames_dropped_total{instance="a", core="2", worker="0", reason="no_subscriber"}
        values: 0+9x3
    alert_rule_test:
      - {alertname: TrunklineFramesLost, eval_time: 2m}
      - alertname: TrunklineFramesLost
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: a, reason: unreachable, severity: critical}
            exp_annotations: {summary: "a dropped frames for another gateway: unreachable"}

  - interval: 1m
    input_series:
      - series: trunkline_clients_evicted_total{instance="a", core="2", worker="0", reason="stalled_subscriber"}
        values: 0 0 0 1
    alert_rule_test:
      - {alertname: TrunklineSubscriberEvicted, eval_time: 2m}
      - alertname: TrunklineSubscriberEvicted
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: a, reason: stalled_subscriber, severity: warning}
            exp_annotations: {summary: "a disconnected a subscriber that had stopped reading"}

  - interval: 1m
    input_series:
      - series: trunkline_worker_busy_seconds_total{instance="a", core="2"}
        values: 0+58x20
      - series: trunkline_worker_busy_seconds_total{instance="a", core="3"}
        values: 0+45x20
    alert_rule_test:
      - {alertname: TrunklineWorkerSaturated, eval_time: 9m}
      - alertname: TrunklineWorkerSaturated
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: a, core: "2", severity: warning}
            exp_annotations: {summary: "Core 2 of a is over 90% busy"}

  - interval: 1m
    input_series:
      - series: trunkline_pool_used_bytes{instance="a", pool="received"}
        values: 60x9 72x9
      - series: trunkline_pool_size_bytes{instance="a", pool="received"}
        values: 100x20
    alert_rule_test:
      - {alertname: TrunklinePoolFilling, eval_time: 14m}
      - alertname: TrunklinePoolFilling
        eval_time: 16m
        exp_alerts:
          - exp_labels: {instance: a, pool: received, severity: warning}
            exp_annotations: {summary: "The received pool of a is over 70% full"}

  - interval: 1m
    input_series:
      - series: trunkline_dpdk_port_up{instance="a", port="lanes"}
        values: 1 1 0x3
    alert_rule_test:
      - {alertname: TrunklineDpdkPortDown, eval_time: 2m}
      - alertname: TrunklineDpdkPortDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {instance: a, port: lanes, severity: critical}
            exp_annotations: {summary: "The DPDK port for lanes of a has no link"}

  - interval: 1m
    input_series:
      - series: trunkline_link_dpdk_fallback{instance="a", peer="b"}
        values: 1 1 0 1x6
    alert_rule_test:
      - {alertname: TrunklineLinkNotOnDpdk, eval_time: 7m}
      - alertname: TrunklineLinkNotOnDpdk
        eval_time: 8m
        exp_alerts:
          - exp_labels: {instance: a, peer: b, severity: warning}
            exp_annotations: {summary: "The link from a to b has fallen back to uring"}

  - interval: 1m
    input_series:
      - series: trunkline_certificate_expiry_timestamp_seconds{instance="a", kind="own"}
        values: 2592090x3
      - series: trunkline_certificate_expiry_timestamp_seconds{instance="a", kind="crl"}
        values: 604800x3
    alert_rule_test:
      - {alertname: TrunklineCertificateExpiring, eval_time: 1m}
      - alertname: TrunklineCertificateExpiring
        eval_time: 2m
        exp_alerts:
          - exp_labels: {instance: a, kind: own, severity: warning}
            exp_annotations: {summary: "The own certificate of a has under 30 days left"}

  - interval: 1m
    input_series:
      - series: trunkline_certificate_expiry_timestamp_seconds{instance="a", kind="ca"}
        values: 259290x3
    alert_rule_test:
      - {alertname: TrunklineCertificateExpiringNow, eval_time: 1m}
      - alertname: TrunklineCertificateExpiringNow
        eval_time: 2m
        exp_alerts:
          - exp_labels: {instance: a, kind: ca, severity: critical}
            exp_annotations: {summary: "The ca certificate of a has under 3 days left"}

  - interval: 1m
    input_series:
      - series: trunkline_certificate_expiry_timestamp_seconds{instance="a", kind="crl"}
        values: 172890x3
    alert_rule_test:
      - {alertname: TrunklineRevocationListExpiring, eval_time: 1m}
      - alertname: TrunklineRevocationListExpiring
        eval_time: 2m
        exp_alerts:
          - exp_labels: {instance: a, kind: crl, severity: warning}
            exp_annotations: {summary: "The revocation list of a has under 2 days left"}

  - interval: 1m
    input_series:
      - series: trunkline_reloads_total{instance="a", result="failed"}
        values: 0 0 0 1
      - series: trunkline_reloads_total{instance="a", result="ok"}
        values: 0+1x3
    alert_rule_test:
      - {alertname: TrunklineReloadFailed, eval_time: 2m}
      - alertname: TrunklineReloadFailed
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: a, result: failed, severity: warning}
            exp_annotations: {summary: "a refused a reload in the last hour, and kept its settings"}

  - interval: 1m
    input_series:
      - series: trunkline_store_failing{instance="a"}
        values: 0 1 1 1
    alert_rule_test:
      - {alertname: TrunklineStoreFailing, eval_time: 1m}
      - alertname: TrunklineStoreFailing
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: "the store of a is full or its disk fails"}

  - interval: 1m
    input_series:
      - series: trunkline_store_share_full{instance="a", tenant="b"}
        values: 0 1 1 1
    alert_rule_test:
      - {alertname: TrunklineStoreShareFull, eval_time: 1m}
      - alertname: TrunklineStoreShareFull
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: a, tenant: b, severity: critical}
            exp_annotations: {summary: "b has used its share of the store of a"}

  - interval: 1m
    input_series:
      - series: trunkline_store_held_age_seconds{instance="a", name="b"}
        values: 3500 3560 3620
    alert_rule_test:
      - {alertname: TrunklineFramesHeldLong, eval_time: 1m}
      - alertname: TrunklineFramesHeldLong
        eval_time: 2m
        exp_alerts:
          - exp_labels: {instance: a, name: b, severity: warning}
            exp_annotations: {summary: "a has held frames for b for over an hour"}

  - interval: 1m
    input_series:
      - series: trunkline_store_frames_lost_total{instance="a", reason="damaged"}
        values: 0 0 5
    alert_rule_test:
      - {alertname: TrunklineStoredFramesLost, eval_time: 1m}
      - alertname: TrunklineStoredFramesLost
        eval_time: 2m
        exp_alerts:
          - exp_labels: {instance: a, reason: damaged, severity: critical}
            exp_annotations: {summary: "a has lost stored frames: damaged"}
