version: "2"

run:
  build-tags: [shared, api]

linters:
  default: none
  enable: [errcheck, govet, ineffassign, staticcheck, unused]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
