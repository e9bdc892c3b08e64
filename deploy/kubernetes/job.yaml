# A plan with tfrelay as a native sidecar (Kubernetes 1.29 or later). Push the two images to your
# registry and name them below. It expects:
#
#   kubectl create configmap root-module --from-file=main.tf --from-file=.terraform.lock.hcl
#   kubectl create secret generic tfrelay --from-literal=cache-secret="$(openssl rand -hex 32)"
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: tfrelay-cache
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 2Gi
---
apiVersion: batch/v1
kind: Job
metadata:
  name: terraform-plan
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      # The server serves its own user only, so the user is set for the whole pod.
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        - name: tfrelay
          image: tfrelay:0.1.0
          restartPolicy: Always
          args: [serve, --socket, /run/tfrelay/relay.sock]
          env:
            - name: TFRELAY_CACHE_DIR
              value: /var/cache/tfrelay/entries
            - name: TFRELAY_CACHE_SECRET
              valueFrom:
                secretKeyRef: {name: tfrelay, key: cache-secret}
          # The job's container starts once this passes.
          startupProbe:
            exec:
              command: [tfrelay, probe, --server, /run/tfrelay/relay.sock]
            periodSeconds: 1
            failureThreshold: 30
          # The providers run here, so their memory counts here.
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: sockets, mountPath: /run/tfrelay}
            - {name: workspace, mountPath: /workspace}
            - {name: home, mountPath: /home/tfrelay}
            - {name: cache, mountPath: /var/cache/tfrelay}
      containers:
        - name: plan
          image: tfrelay-job:0.1.0
          command: [sh, -ec]
          args:
            - |
              cp -RL /module/..data/. .
              terraform init -input=false
              exec tfrelay --server /run/tfrelay/relay.sock terraform plan -input=false
          # Credentials and OTEL_* variables go here: providers get the run's environment.
          env:
            - name: TF_IN_AUTOMATION
              value: "1"
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: sockets, mountPath: /run/tfrelay}
            - {name: workspace, mountPath: /workspace}
            - {name: home, mountPath: /home/tfrelay}
            - {name: module, mountPath: /module, readOnly: true}
      volumes:
        - {name: sockets, emptyDir: {}}
        - {name: workspace, emptyDir: {}}
        - {name: home, emptyDir: {}}
        - {name: module, configMap: {name: root-module}}
        - {name: cache, persistentVolumeClaim: {claimName: tfrelay-cache}}
