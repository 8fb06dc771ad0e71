package grpc

import (
	"net/http"
	"strings"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connectproto"

	"github.com/parley/parley/adapters/edge"
	parleyv1 "github.com/parley/parley/schemas/proto/parley/v1"
)

const (
	codeTrailer = "Parley-Code"

	// A status travels in trailers, of which many clients take only 8 KiB. It has the detail three times, each escaped.
	maxDetailBytes = 900
	maxFieldBytes  = 200
)

// codeOfStatus keeps RESOURCE_EXHAUSTED and UNAVAILABLE for what may succeed if it is repeated.
var codeOfStatus = map[int]connect.Code{
	http.StatusBadRequest:            connect.CodeInvalidArgument,
	http.StatusUnauthorized:          connect.CodeUnauthenticated,
	http.StatusForbidden:             connect.CodePermissionDenied,
	http.StatusNotFound:              connect.CodeNotFound,
	http.StatusMethodNotAllowed:      connect.CodeUnimplemented,
	http.StatusRequestTimeout:        connect.CodeDeadlineExceeded,
	http.StatusConflict:              connect.CodeFailedPrecondition,
	http.StatusGone:                  connect.CodeFailedPrecondition,
	http.StatusRequestEntityTooLarge: connect.CodeInvalidArgument,
	http.StatusUnprocessableEntity:   connect.CodeInvalidArgument,
	http.StatusFailedDependency:      connect.CodeFailedPrecondition,
	http.StatusTooManyRequests:       connect.CodeResourceExhausted,
	http.StatusInternalServerError:   connect.CodeInternal,
	http.StatusServiceUnavailable:    connect.CodeUnavailable,
}

func statusOf(problem *edge.Problem) *connect.Error {
	brief := problemMessage(problem)
	brief.Detail, brief.Field = clip(brief.Detail, maxDetailBytes), clip(brief.Field, maxFieldBytes)
	detail, _ := connectproto.NewErrorDetail(brief) // Only text that is not UTF-8 fails, and a problem has none.
	return connect.NewError(codeOfStatus[problem.Status], brief.Code+": "+brief.Detail).WithDetail(detail)
}

func problemMessage(problem *edge.Problem) *parleyv1.Problem {
	return &parleyv1.Problem{Code: problem.Code, Detail: problem.Detail, Field: problem.Field, Status: int32(problem.Status)}
}

func clip(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	return strings.ToValidUTF8(text[:bytes], "") + "…"
}
