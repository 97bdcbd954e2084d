# Scrapes the three gateways of mesh/. Each needs an admin_bind_address that this server can reach.
global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: trunkline
    static_configs:
      - targets:
          - east.example.net:9464
          - west.example.net:9464
          - north.example.net:9464
