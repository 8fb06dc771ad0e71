package rest

import (
	"bufio"
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
)

// holdBack is how much of a download waits before its status is sent, so that an early error is still a problem document.
const holdBack = 64 << 10

// download is a body that may be long. A client that stops reading for streamWriteTimeout loses it.
type download struct {
	*bufio.Writer
	w           http.ResponseWriter
	contentType string
	begun       bool
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

// downloadRoute adds a route that writes its answer as it goes.
func downloadRoute[P any](s *Server, op huma.Operation, contentType string, schema *huma.Schema, write func(context.Context, request, *P, *download) error) {
	op.Responses = map[string]*huma.Response{"200": {Description: "OK", Content: content(contentType, schema)}}
	rawRoute(s, op, func(ctx context.Context, r request, parameters *P) (func(), error) {
		return func() {
			d := &download{w: r.w, contentType: contentType}
			d.Writer = bufio.NewWriterSize(writerFunc(d.send), holdBack)
			switch err := write(ctx, r, parameters, d); {
			case err == nil:
				_ = d.Flush() // It fails only when the client has gone.
			case !d.begun:
				s.writeProblem(r.w, r.Request, err)
			default:
				s.log.Warn().Err(err).Str("route", op.Path).Msg("a download was cut short")
				// A broken connection is the one way left to say that the body is not whole.
				panic(http.ErrAbortHandler)
			}
		}, nil
	})
}

func (d *download) send(data []byte) (int, error) {
	if !d.begun {
		d.w.Header().Set("Content-Type", d.contentType)
		d.begun = true
	}
	if err := exchangeOf(d.w).allowWrite(streamWriteTimeout); err != nil {
		return 0, err
	}
	return d.w.Write(data)
}
