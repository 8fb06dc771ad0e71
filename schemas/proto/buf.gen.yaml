# The plugins are tools of the module in ../go, which pins their versions.
version: v2
plugins:
  - local: [go, -C, ../go, tool, protoc-gen-go]
    out: .
    opt: paths=source_relative
  - local: [go, -C, ../go, tool, protoc-gen-go-grpc]
    out: .
    opt: paths=source_relative
