# `when` is a language of its own, with bare words and no coercion.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: when-language-}
spec:
  entrypoint: main
  arguments: {parameters: [{name: v, value: two words}]}
  templates:
  - name: main
    steps:
    - - {name: words, template: pass, when: heads == heads}
      - {name: numbers, template: pass, when: 1 == 1.0}
      - {name: no-coercion, template: pass, when: "1 == '1'"}
      - {name: booleans, template: pass, when: "true == 'true'"}
      - {name: capital, template: pass, when: True == True}
      - {name: regex, template: pass, when: abc =~ b}
      - {name: not-regex, template: pass, when: "'abc' !~ '^b'"}
      - {name: member, template: pass, when: 'b in (a, b)'}
      - {name: logic, template: pass, when: '!(1 > 2) && (false || 2 + 2 == 4)'}
      - {name: ternary, template: pass, when: '1 < 2 ? false : true'}
      - {name: dates, template: pass, when: "'2024-01-02' < '2024-01-10'"}
      - {name: text, template: pass, when: "'10' < '9'"}
      - {name: spaces, template: pass, when: '''{{workflow.parameters.v}}'' == "two words"'}
      - {name: expression, template: pass, when: "{{=workflow.parameters.v == 'other'}}"}
  - name: pass
    suspend: {duration: '0'}
