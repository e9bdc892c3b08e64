apiVersion: 1
providers:
  - name: tfrelay
    type: file
    options:
      path: /etc/grafana/dashboards
