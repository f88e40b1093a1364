# A node hears only the front and the scrapers, and reaches nothing. For --allow-host, add egress.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sbx-nodes
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: sbx, app.kubernetes.io/component: node}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: sbx, app.kubernetes.io/component: front}
        - namespaceSelector:
            matchLabels: {sbx-scraper: "true"}
      ports: [{port: 8080}]
---
# The front hears the clients' namespaces, and reaches only the nodes and DNS.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sbx-front
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: sbx, app.kubernetes.io/component: front}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {sbx-client: "true"}
      ports: [{port: 8080}]
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: sbx, app.kubernetes.io/component: node}
      ports: [{port: 8080}]
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
