FROM golang:1.26-alpine3.23 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /parley ./cmd/parley

# Alpine rather than scratch: its wget serves the health check.
FROM alpine:3.23
RUN adduser -D -u 10001 parley && install -d -o parley -m 700 /data
COPY --from=build /parley /usr/local/bin/parley
USER 10001
ENV PARLEY_DATA=/data PARLEY_LISTEN=0.0.0.0:7420
VOLUME /data
EXPOSE 7420
ENTRYPOINT ["parley"]
CMD ["serve"]
