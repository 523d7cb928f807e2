version: "2"
run:
  build-tags: [campaign, remote]
linters:
  default: standard
  enable:
    - errorlint
    - gocritic
    - gocyclo
    - lll
    - misspell
    - nilerr
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
  settings:
    gocyclo:
      min-complexity: 22
    lll:
      line-length: 140
      tab-width: 4
    misspell:
      ignore-rules: [cancelled]
    testifylint:
      disable: [require-error, go-require]
  exclusions:
    presets: [std-error-handling]
    rules:
      # The JSON library knows this option, and staticcheck does not yet.
      - linters: [staticcheck]
        text: unknown `embed` tag option
formatters:
  enable: [gofmt]
