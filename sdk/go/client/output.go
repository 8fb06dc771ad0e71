package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
)

// The types of Output.
const (
	// OutputText has the next text.
	OutputText = "text"
	// OutputRestart says that another attempt has begun, whose text replaces all before it.
	OutputRestart = "restart"
	// OutputGap says that some text has aged out of the log.
	OutputGap = "gap"
	// OutputTruncated says that the rest of the attempt's text was past the call's limit.
	OutputTruncated = "truncated"
	// OutputEnd has the call's outcome, and comes last.
	OutputEnd = "end"
)

// Output yields a call's output as it comes, through any outage, and ends with the outcome.
// after is the Cursor of an item to go on behind, or "" for all.
func (c *Client) Output(ctx context.Context, id, after string) iter.Seq2[Output, error] {
	return func(yield func(Output, error) bool) {
		for cursor := after; cursor != OutputEnd; {
			path := Path("/v1/calls/%s/output", id) + "?after=" + url.QueryEscape(cursor)
			page, err := await(ctx, c, path, func(page OutputPage) bool { return page.Cursor != cursor })
			if err != nil {
				yield(Output{}, err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			cursor = page.Cursor
		}
	}
}

// OutputToken makes a token with which a browser can follow that call's output, and do nothing else.
func (c *Client) OutputToken(ctx context.Context, id string, wanted OutputTokenRequest) (OutputToken, error) {
	return post[OutputToken](ctx, c, Path("/v1/calls/%s/output/tokens", id), wanted)
}

// WriteOutput adds text to an attempt's output. offset is how many bytes the attempt wrote before it, so a repeat adds nothing.
func (c *Client) WriteOutput(ctx context.Context, id string, attempt, offset int, text string) (OutputReceipt, error) {
	write := request{method: http.MethodPost, path: Path("/v1/calls/%s/output", id), command: commandAbout("calls.emit", "call_id", id), harmless: true}
	return doJSON[OutputReceipt](ctx, c, write, map[string]any{"attempt": attempt, "offset": offset, "text": text})
}
