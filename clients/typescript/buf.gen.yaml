version: v2
clean: true
plugins:
  - local: node_modules/.bin/protoc-gen-ts_proto
    out: src/gen
    strategy: all
    opt:
      - forceLong=number
      - outputServices=none
      - outputJsonMethods=false
      - exportCommonSymbols=false
      - unrecognizedEnum=false
      - useExactTypes=false
      - removeEnumPrefix=true
      - annotateFilesWithVersion=false
      - importSuffix=.js
inputs:
  - directory: ../../proto
