# kubectl apply -k packaging/kubernetes, after the steps in docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sbx

resources:
  - nodes.yaml
  - front.yaml
  - network.yaml

images:
  - name: sbx
    newName: registry.example/sbx
    newTag: latest

# The generated name holds a hash, so a change restarts the front.
configMapGenerator:
  - name: sbx-front
    files:
      - nginx.conf
