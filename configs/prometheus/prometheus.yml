# Scrapes the three gateways of mesh/. Each needs an admin_bind_address that this server can reach.
global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: trunkline
    # With the gateways' admin_password, the store's series name their queues and subscriptions.
    # basic_auth: {username: prometheus, password_file: /etc/prometheus/trunkline.password}
    static_configs:
      - targets:
          - east.example.net:9464
          - west.example.net:9464
          - north.example.net:9464
