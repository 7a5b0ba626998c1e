# `continueOn` widens a dependency for failures and for errors, each by itself.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: dependencies-continue-on-}
spec:
  entrypoint: main
  templates:
  - name: main
    dag:
      failFast: false
      tasks:
      - {name: fails, template: bad, continueOn: {failed: true}}
      - {name: errs, template: broken, continueOn: {error: true}}
      - {name: wrong, template: broken, continueOn: {failed: true}}
      - {name: runs, template: pass, dependencies: [fails, errs]}
      - {name: omitted, template: pass, dependencies: [wrong]}
  - name: bad
    container: {image: busybox, command: [sh, -c, exit 1]}
  - name: broken
    inputs:
      parameters:
      - {name: v, valueFrom: {configMapKeyRef: {name: absent, key: v}}}
    suspend: {duration: '0'}
  - name: pass
    suspend: {duration: '0'}
