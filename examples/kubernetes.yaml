# Three servers on one Postgres database. See docs/cluster.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: agent
data:
  agent.toml: |
    model = "anthropic/claude-sonnet-5"
    store = "postgres://agent@postgres/agent"

    [serve]
    host = "0.0.0.0"
    port = 4100
    allowed_hosts = ["agent", "agent.default.svc.cluster.local"]
    drain_timeout = 100
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: agent
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 20Gi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
spec:
  replicas: 3
  selector:
    matchLabels: { app: agent }
  template:
    metadata:
      labels: { app: agent }
    spec:
      terminationGracePeriodSeconds: 120
      automountServiceAccountToken: false
      # The pod's first process then reaps what commands leave behind.
      shareProcessNamespace: true
      securityContext: { runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000 }
      containers:
        - name: agent
          image: registry.example/agent-with-your-tools
          command: [agent, serve]
          workingDir: /work
          envFrom:
            - secretRef: { name: agent }
          env:
            - { name: AGENT_DATA_DIR, value: /data }
            - { name: XDG_CONFIG_HOME, value: /etc }
          ports:
            - { name: http, containerPort: 4100 }
          readinessProbe:
            # httpGet cannot take a header from a secret.
            exec:
              command:
                - sh
                - -c
                - 'echo "Authorization: Bearer $AGENT_SERVE_TOKEN" | curl -fsS --noproxy "*" -H @- http://127.0.0.1:4100/health'
            periodSeconds: 2
          # Not /health: a restart would not bring a lost database back.
          livenessProbe:
            tcpSocket: { port: http }
          resources:
            requests: { cpu: 500m, memory: 512Mi }
          volumeMounts:
            - { name: shared, mountPath: /work, subPath: work }
            - { name: shared, mountPath: /data, subPath: data }
            - { name: config, mountPath: /etc/agent }
      volumes:
        - name: shared
          persistentVolumeClaim: { claimName: agent }
        - name: config
          configMap: { name: agent }
---
apiVersion: v1
kind: Service
metadata:
  name: agent
spec:
  selector: { app: agent }
  ports:
    - { name: http, port: 80, targetPort: http }
