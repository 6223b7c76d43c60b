version: "2"

run:
  allow-parallel-runners: true
  build-tags:
    - compat # the tests in ci/compat

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck and unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    misspell:
      ignore-rules:
        - mosquitto # the MQTT broker
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling # Close, Flush and printing

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
