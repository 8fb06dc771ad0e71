package main

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/output"
	outputs "github.com/parley/parley/handlers/output"
	api "github.com/parley/parley/sdk/go/client"
)

func callOutputCommand(r *remote) *cobra.Command {
	cmd := &cobra.Command{
		Use: "output ID", Short: "Print a call's output as it comes", Args: exactly("ID"),
		Long: `Print a call's output from its start, and follow it until the call ends.
With --json each item is a line, and the last has the outcome.

The exit status is 1 unless the call succeeds.`,
	}
	after := cmd.Flags().String("after", "", "go on behind the item with this `cursor`")
	cmd.RunE = r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
		end, err := r.followOutput(cmd, client, args[0], *after, cmd.OutOrStdout())
		if err != nil || end.Error == nil || end.Status == call.StatusSucceeded {
			return err
		}
		return fmt.Errorf("the call %s ended as %s: %s", args[0], end.Status, visible(end.Error.Message))
	})
	return cmd
}

func outputTokenCommand(r *remote) *cobra.Command {
	var wanted outputs.TokenRequest
	cmd := &cobra.Command{
		Use: "output-token ID", Short: "Print a URL that opens this call's output and nothing else", Args: exactly("ID"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			token, err := callAPI[outputs.Token](cmd.Context(), client, http.MethodPost, api.Path("/v1/calls/%s/output/tokens", args[0]), wanted)
			if err != nil {
				return err
			}
			return r.reveal(cmd, token, token.URL, "Anyone with this URL can read the call's output until %s.", localTime(token.ExpiresAt))
		}),
	}
	cmd.Flags().StringVar(&wanted.TTL, "ttl", "", "how long it lasts (default 1h)")
	cmd.Flags().BoolVar(&wanted.WithResult, "with-result", false, "show the call's result or error too")
	return cmd
}

// followOutput prints a call's output, and returns the last item, which has the outcome.
func (r *remote) followOutput(cmd *cobra.Command, client *api.Client, id, cursor string, to io.Writer) (last output.Item, err error) {
	screen := outputScreen{text: to, notices: cmd.ErrOrStderr(), json: r.json}
	for cursor != (output.Cursor{Ended: true}).String() {
		var page outputs.Page
		err := retryThroughOutage(cmd.Context(), cmd, func() (err error) {
			path := api.Path("/v1/calls/%s/output?wait=30s&after=", id) + url.QueryEscape(cursor)
			page, err = callAPI[outputs.Page](cmd.Context(), client, http.MethodGet, path, nil)
			return err
		})
		if err != nil {
			return last, err
		}
		if cmd.Context().Err() != nil {
			return last, fmt.Errorf("the call goes on; see 'parley calls output %[1]s' or 'parley calls cancel %[1]s'", id)
		}
		for _, last = range page.Items {
			if err := screen.show(last); err != nil {
				return last, err
			}
		}
		cursor = page.Cursor
	}
	return last, nil
}

// outputScreen prints the text of output in one place, and what happens to it in another.
type outputScreen struct {
	text, notices io.Writer
	json, midLine bool
}

func (s *outputScreen) show(item output.Item) (err error) {
	if s.json {
		return codec.WriteLine(s.text, item)
	}
	if item.Type == output.TypeText {
		s.midLine = !strings.HasSuffix(item.Text, "\n")
		_, err = io.WriteString(s.text, visibleProse(item.Text))
		return err
	}
	if s.midLine {
		s.midLine = false
		_, err = fmt.Fprintln(s.text)
	}
	switch item.Type {
	case output.TypeRestart:
		fmt.Fprintf(s.notices, "The function starts over, in attempt %d.\n", item.Attempt)
	case output.TypeGap:
		fmt.Fprintln(s.notices, "Some output has aged out here.")
	case output.TypeTruncated:
		fmt.Fprintln(s.notices, "The rest of the output was past the call's limit.")
	}
	return err
}

// visibleProse is visible for text that keeps its line breaks and tabs, and the joiners that some scripts and emoji need.
func visibleProse(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if r == '\n' || r == '\t' || unicode.Is(unicode.Join_Control, r) {
			shown.WriteRune(r)
		} else {
			shown.WriteString(visible(string(r)))
		}
	}
	return shown.String()
}
