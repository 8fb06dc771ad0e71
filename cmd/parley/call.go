package main

import (
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/handlers/calls"
	api "github.com/parley/parley/sdk/go/client"
)

func callCommand() *cobra.Command {
	var (
		request       call.Request
		detach, plain bool
		stream        bool
		key           string
	)
	cmd := &cobra.Command{
		Use:   "call {AGENT.FUNCTION | --capability NAME FUNCTION} [INPUT]",
		Short: "Call a function and print its result",
		Long: `Call a function, wait for it, and print its result. INPUT is read as the
payload of 'parley send' is, and is {} if left out.

The exit status is 1 unless the call succeeds. Ctrl-C stops the wait, not the call.`,
		Example: `  parley call billing.refund '{"order": 1042}'
  parley call --capability review check - < pr.json`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				return nil
			}
			return exactly("AGENT.FUNCTION", "INPUT")(cmd, args)
		},
	}
	r := newRemote(cmd)
	cmd.RunE = r.run(func(cmd *cobra.Command, client *api.Client, args []string) (err error) {
		if request.Capability == "" {
			request.Target = args[0]
		} else {
			request.Function = args[0]
		}
		if len(args) == 2 {
			if request.Input, err = readPayload(args[1], cmd.InOrStdin(), plain); err != nil {
				return fmt.Errorf("the input: %w", err)
			}
		}
		state, err := callAPI[calls.CallState](api.WithKey(cmd.Context(), key), client, http.MethodPost, "/v1/calls", request)
		if err != nil {
			return err
		}
		if detach {
			return r.say(cmd, state, "%s", state.ID)
		}
		if stream {
			if _, err := r.followOutput(cmd, client, state.ID, "", cmd.ErrOrStderr()); err != nil {
				return err
			}
		}
		return r.awaitCall(cmd, client, state.ID)
	})
	flags := cmd.Flags()
	flags.StringVarP(&request.Capability, "capability", "c", "", "call any agent with this capability")
	flags.BoolVar(&detach, "no-wait", false, "print the call's id and exit")
	flags.BoolVar(&stream, "stream", false, "show the function's output on standard error as it comes")
	cmd.MarkFlagsMutuallyExclusive("no-wait", "stream")
	flags.BoolVar(&plain, "text", false, "send the input as a string, even if it looks like JSON")
	flags.StringVar(&request.Timeout, "timeout", "", "how long the call may take (default 15m)")
	addScheduleFlags(cmd, &request.Schedule)
	flags.Func("budget", `what the call and all below it may spend, such as '{"limit":50000}'`, func(budget string) error {
		return codec.Decode([]byte(budget), &request.Budget)
	})
	flags.IntVar(&request.MaxAttempts, "max-attempts", 0, "how often it may be tried (default 3, or as its retry policy says)")
	flags.StringVar((*string)(&request.Consent), "consent", "", "read, execute or admin (default execute)")
	flags.StringVar(&request.Session, "session", "", "the session whose memory it shares")
	flags.StringVar(&key, "idempotency-key", "", "calling again with the same key gives the first call")
	completeFlag(cmd, "consent", "read", "execute", "admin")
	return cmd
}

// awaitCall prints a call's result, and says on standard error what it is waiting for.
func (r *remote) awaitCall(cmd *cobra.Command, client *api.Client, id string) error {
	var state calls.CallState
	var lastStatus string
	for state.ID == "" || state.Status.Open() {
		err := retryThroughOutage(cmd.Context(), cmd, func() (err error) {
			state, err = callAPI[calls.CallState](cmd.Context(), client, http.MethodGet, api.Path("/v1/calls/%s?wait=2s", id), nil)
			return err
		})
		if err != nil {
			return err
		}
		if cmd.Context().Err() != nil {
			return fmt.Errorf("the call goes on; see 'parley calls wait %[1]s' or 'parley calls cancel %[1]s'", id)
		}
		status := string(state.Status) + queuedFor(state.QueuedFor, state.RetryAt)
		if state.Reason == call.ReasonDiverged || state.Reason == call.ReasonInDoubt {
			status += "; see '" + nextStep(state) + "'"
		} else if state.ApprovalID != "" {
			status += " for the approval " + state.ApprovalID
		}
		if state.Status.Open() && status != lastStatus {
			cmd.PrintErrf("The call %s is %s.\n", id, status)
		}
		lastStatus = status
	}
	if state.Error == nil {
		return r.part(cmd, state, state.Result)
	}
	if r.json {
		if err := r.part(cmd, state, nil); err != nil {
			return err
		}
	}
	return fmt.Errorf("the call %s ended as %s: %s", id, state.Status, visible(state.Error.Message))
}
