# What may differ between Argo's answer and Tallyflow's. docs/compatibility.md lists all of it for users.

# The rest of a message must still be equal. Rules apply in this order.
wording:
- about: an invalid spec
  argo: "(?<=^invalid spec: ).+"
  tallyflow: "(?<=^invalid spec: )spec.+"
- about: the prefix on an Error
  argo: "^(task '[^']+' errored|error in entry template execution): "
- about: the place in an expression
  tallyflow: " \\(at column \\d+ of .+\\)$"
- about: an expression that fails
  argo: "(?<=failed to evaluate expression: ).+"
  tallyflow: "(?<=failed to evaluate expression: ).+"
- about: a ConfigMap that is missing
  argo: "ConfigMap 'absent' does not exist.+"
  tallyflow: 'ConfigMap "absent" does not exist|absent not found'
- about: text that is not JSON
  argo: "invalid character '.' looking for beginning of value"
  tallyflow: "Expecting value: .+|the results of a loop must each be JSON, .+"
- about: the output of a skipped step
  argo: "(unable to substitute {{|inputs.parameters.v: ).+ absent optional .+"
  tallyflow: "(failed to resolve {{|inputs.parameters.v was not supplied).+ skipped or omitted.+"
- about: an output file that is missing
  argo: "^wait: Error \\(exit code 64\\): .+ no such file or directory"
  tallyflow: "^output parameter '.+': the step did not write its file.+"
- about: the recursion limit
  argo: "(?<=^Maximum recursion depth exceeded)\\. See .+"
  tallyflow: "(?<=^Maximum recursion depth exceeded): .+"
- about: a template's output that has no value
  argo: 'output parameter "val": .+ absent optional .+'
  tallyflow: "output parameter 'val': .+ skipped or omitted.+"
- about: an expression that gives no boolean
  argo: "unable to cast expression result .+"
  tallyflow: "the expression must give true or false, .+"
- about: a duration that cannot be read
  argo: "unable to parse \\w+ as a duration: .+"
  tallyflow: "unable to parse '\\w+' as a duration: .+"
- about: a resource template that fails
  argo: "^main: Error \\(exit code 64\\): .*(no matches for kind|failure condition) .+"
  tallyflow: "^(no matches for kind|failure condition) .+"
- about: an attempt that maxDuration stops
  argo: "^main: Error \\(exit code 143\\)$"
  tallyflow: "^Pod was active on the node longer than the specified deadline$"

manifests:
  # The project's own. Argo hangs:
  deadline-while-suspended:
    differs:
      why: a suspended workflow fails at its deadline, where Argo stays Running
      at: ["*"]
      gives: {phase: Failed, message: Step exceeded its deadline, pods: []}
  loop-empty-aggregate:
    differs:
      why: an empty loop gathers to [], where Argo stays Running
      at: [phase, progress, pods, labels.*, outputs.got, node / phase, "node [1]*"]
      gives: {phase: Succeeded, "node [1].tail inputs.v": "[]"}
  output-never-written:
    differs:
      why: reading an output that was never written is an Error, where Argo stays Running
      at: [phase, message, labels.*, node / phase, node / message, "node [1] *"]
      gives: {phase: Failed, "node [1] phase": Error}

  # Argo runs a step twice:
  hook-slow-reruns-main:
    differs:
      why: a retryable entrypoint runs once, where Argo runs it again while a hook is at work
      at: [progress, pods, node / children, node (1) exists]
      gives: {progress: 2/2}

  # Argo drops work or a setting:
  loop-when-on-item:
    differs:
      why: a quoted `when` is judged for each item, where Argo skips the whole loop
      at: [progress, pods, outputs.got, "node [1]*"]
      gives: {progress: 2/2, "node [1].fan(0:id:kept,use:go) inputs.v": kept}
  global-output-of-entry-dag:
    differs:
      why: &dag-global a DAG's own output is exported under its globalName, where Argo drops it
      at: [outputs.got]
      gives: {outputs.got: seven}
  output-of-templates:
    differs:
      why: *dag-global
      at: [outputs.second, "node [1].read inputs.exported"]
      gives: {outputs.second: l, "node [1].read inputs.exported": 4 l}
  hook-arguments:
    differs:
      why: &raw-tag a hook's argument gets its step's variables, where Argo passes the tag on unfilled
      at: ["node [0].work.hooks.running inputs.v"]
      gives: {"node [0].work.hooks.running inputs.v": Running}
  exit-hook-reads-result:
    differs:
      why: *raw-tag
      at: ["node [0].say.onExit inputs.v"]
      gives: {"node [0].say.onExit inputs.v": try 1 0}
  timeout-with-continue-on:
    differs:
      why: continueOn covers a step that timed out while Pending, where Argo ignores it
      at: [phase, message, progress, labels.*, "* phase", "* message", "* children", "node [1]*"]
      gives: {phase: Succeeded, "node [0].late message": timeout, "node [1].after inputs.v": Failed}
  exit-handler-after-error:
    differs:
      why: the exit handler runs although the entrypoint could not start, where Argo skips it
      at: [progress, node .onExit* exists]
      gives: {phase: Error, "node .onExit[0].report inputs.v": Error}
  deadline-spares-exit-handler:
    differs:
      why: &exit-code a pod that the workflow's deadline stops keeps its exit code, where Argo has none
      at: [node / exitCode]

  # Argo fails a manifest that Tallyflow runs:
  display-name-with-spaces:
    differs:
      why: a display name may be any text, where Argo wants the shape of a host name
      at: &all-but-names [phase, message, progress, labels.*, "* phase", "* message", "* displayName", "* outputs.*"]
      gives: {phase: Succeeded, "node [0].work displayName": Hard at work}
  loop-inline:
    differs:
      why: steps may loop over an inline template, which is an Error in Argo once the items have run
      at: *all-but-names
      gives: {phase: Succeeded}
  output-from-input:
    differs:
      why: valueFrom.parameter may name an input, which is an Error in Argo
      at: *all-but-names
      gives: {phase: Succeeded, node / outputs.val: x}

  # The same ending, shown another way:
  shutdown-stop:
    differs:
      why: &no-node a step that a shutdown keeps from starting has no node, where Argo adds a failed one
      at: [progress, node / children, node / message, "node [0]* exists"]
  shutdown-terminate:
    differs:
      why: *no-node
      at: [progress, "* exists"]
  dag-template-fail-fast:
    differs:
      why: a task that failFast keeps from starting is not among the children, where Argo lists an id with no node
      at: [node / children]
      gives: {node / children: [.a]}
  loop-result-not-json-in-dag:
    differs:
      why: the reason is on the task that could not start, where Argo repeats it on the DAG and the workflow
      at: [message, node / message]
  pod-cannot-run:
    differs:
      why: a command that does not exist ends as Kubernetes reports it, where Argo's executor exits 64
      at: [node .no-command message, node .no-command exitCode]

  mutex-loop-is-serial:
    varies:
      why: each step prints when it ran
      at: ["*.fan(*) outputs.val", "node [1].tail inputs.v"]

  # Argo's examples.
  examples-exit-handler-slack:
    left_out: needs the internet
  examples-variables-showcase:
    left_out: needs another image  # the stand-in's nc has no -k
  examples-webhdfs-input-output-artifacts:
    left_out: needs another store
  examples-forever:
    left_out: runs for 1,000 seconds

  examples-coinflip: &branches
    varies:
      why: which steps run is random
      at:
        [pods, progress, "* exists", "* type", node * phase, node * message, "* children", "* exitCode",
         "* result", "* outputs.*", "* artifacts.*"]
  examples-conditional-artifacts: *branches
  examples-dag-conditional-artifacts: *branches
  examples-coinflip-recursive: *branches
  examples-conditional-parameters: *branches
  examples-conditionals-complex: *branches
  examples-dag-coinflip: *branches
  examples-dag-conditional-parameters: *branches
  examples-retry-container-to-completion: *branches
  examples-withsequence-nested-result: *branches

  examples-custom-metrics: &endings
    varies:
      why: whether each pod fails is random
      at: &ending
        ["*phase", "*message", pods, progress, "* exists", "* type", "* children", "* exitCode", "*outputs.*"]
  examples-resubmit: *endings
  examples-retry-backoff: *endings
  examples-retry-conditional: *endings
  examples-retry-container: *endings
  examples-retry-on-error: *endings
  examples-retry-script: *endings
  examples-retry-with-steps: *endings
  examples-work-avoidance: *endings
  examples-template-defaults: *endings
  workflow-template-retry-with-steps: *endings

  examples-scripts-bash: &numbers
    varies:
      why: a script prints a random number
      at: ["node [0].generate result", "node [1].print inputs.message"]
  examples-scripts-python: *numbers

  examples-k8s-jobs: &generated
    varies:
      why: the API server names the object that a step creates
      at: ["* outputs.job-*", "*puts.wf-name"]
  examples-k8s-wait-wf: *generated

  examples-artifact-gc-workflow:
    differs:
      why: a label marks a workflow whose artifacts go with it
      at: [labels.tallyflow.dev/artifacts]
  examples-life-cycle-hooks-tmpl-level:
    differs:
      why: a hook that waits for Running fires for a short step too, where Argo can miss it
      at: [progress, "* children", "node [0].step-1.hooks.running exists"]
  examples-dag-task-level-timeout:
    varies:
      why: a pod that sleeps 15 s meets its timeout of 20 s only if it starts within 5 s
      at: *ending
  examples-timeouts-workflow:
    differs:
      why: *exit-code
      at: ["node [0].sleep-one-day(*) exitCode"]
  examples-step-level-timeout:
    varies:
      why: on a busy machine a pod may not have started when its timeout of 10 s passes
      at: ["*message", "* exitCode"]
