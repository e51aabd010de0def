# Runs one signed plan. Set the image and the repository, then:
#
#   kubectl create configmap planlock-signers --from-file=allowed_signers
#   kubectl create -f kubernetes-job.yml
apiVersion: batch/v1
kind: Job
metadata:
  name: planlock
spec:
  # A plan that failed an invariant would fail it again.
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        # ssh-keygen needs a user that the image knows. This is nobody.
        runAsUser: 65534
        runAsGroup: 65534
        fsGroup: 65534
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: planlock
          # Holds planlock, git, ssh-keygen and the plan's tools.
          image: registry.example/planlock:0.1.0
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          env:
            - {name: REPOSITORY, value: "https://git.example/project.git"}
            - {name: REVISION, value: main}
            - {name: BASE, value: main}
            - {name: PLAN, value: plan.json}
            - {name: SIGNERS, value: /signers/allowed_signers}
            - {name: HOME, value: /job}
          command: [sh, -c]
          args:
            - |
              set -eu
              git clone --quiet --no-checkout -- "$REPOSITORY" "$HOME/checkout"
              cd "$HOME/checkout"
              git fetch --quiet -- origin "$REVISION"
              git checkout --quiet --detach FETCH_HEAD
              code=0
              planlock run --unattended --signers "$SIGNERS" --base "refs/remotes/origin/$BASE" \
                --report "$HOME/report.yaml" -- "$PLAN" || code=$?
              # The pod's files go with it, so the report ends the log.
              [ ! -f "$HOME/report.yaml" ] || cat "$HOME/report.yaml"
              exit "$code"
          volumeMounts:
            - {name: job, mountPath: /job}
            - {name: tmp, mountPath: /tmp}
            - {name: signers, mountPath: /signers, readOnly: true}
      volumes:
        - {name: job, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: signers, configMap: {name: planlock-signers}}
