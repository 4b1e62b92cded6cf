global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  # Compose gives the name "worker" one address for each replica.
  - job_name: readback
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 9464
