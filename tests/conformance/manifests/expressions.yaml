# Built-ins, jsonpath and Sprig. A result that is not a string is inserted as JSON.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: expressions-}
spec:
  entrypoint: main
  arguments:
    parameters:
    - {name: doc, value: '{"a": [{"b": 1}, {"b": "two"}]}'}
    - {name: two-words, value: so long}
  templates:
  - name: main
    steps:
    - - name: all
        template: show
        arguments:
          parameters:
          - {name: arithmetic, value: "{{=[7 / 2, 7 % 2, 2 ** 3, asFloat('1.5') * 2]}}"}
          - {name: filtered, value: '{{=filter(1..6, # % 2 == 0) | map(# * 10)}}'}
          - {name: path, value: "{{=jsonpath(workflow.parameters.doc, '$.a[1].b')}}"}
          - {name: paths, value: "{{=toJson(jsonpath(workflow.parameters.doc, '$.a[*].b'))}}"}
          - {name: parsed, value: '{{=fromJSON(workflow.parameters.doc).a[0]}}'}
          - {name: hyphen, value: "{{=workflow.parameters['two-words'] | upper()}}"}
          - {name: truth, value: "{{='ab' matches '^a' && 2 in [1, 2]}}"}
          - name: strings
            value: "{{=sprig.trimSuffix('!', sprig.replace('a', 'o', 'cat!')) + sprig.b64enc('hi')}}"
          - {name: lists, value: "{{=sprig.join('-', sprig.uniq(sprig.list(1, 1, 2)))}}"}
          - {name: numbers, value: '{{=sprig.add(1, sprig.max(2, 3))}}'}
          - name: dates
            value: "{{=sprig.date('2006-01-02', sprig.toDate('02/01/2006', '25/03/2024'))}}"
          - {name: regex, value: "{{=sprig.regexReplaceAll('[0-9]+', 'a12b3', '#')}}"}
          - {name: dicts, value: "{{=sprig.hasKey(sprig.dict('k', 1), 'k')}}"}
          - {name: types, value: '{{=sprig.kindOf(1.5)}}'}
  - name: show
    inputs:
      parameters:
      - {name: arithmetic, default: ''}
      - {name: filtered, default: ''}
      - {name: path, default: ''}
      - {name: paths, default: ''}
      - {name: parsed, default: ''}
      - {name: hyphen, default: ''}
      - {name: truth, default: ''}
      - {name: strings, default: ''}
      - {name: lists, default: ''}
      - {name: numbers, default: ''}
      - {name: dates, default: ''}
      - {name: regex, default: ''}
      - {name: dicts, default: ''}
      - {name: types, default: ''}
    suspend: {duration: '0'}
