package main

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/handlers/messages"
	api "github.com/parley/parley/sdk/go/client"
)

// namedRecipients is how many recipients a confirmation names.
const namedRecipients = 10

func sendCommand() *cobra.Command {
	var (
		letter           mesh.Letter
		broadcast, plain bool
		key              string
	)
	cmd := &cobra.Command{
		Use:   "send {AGENT | --capability NAME | --broadcast} PAYLOAD",
		Short: "Send a message",
		Long: `Send a message as the holder of the token.

A PAYLOAD that is JSON is sent as it is, and other text as a JSON string.
A PAYLOAD of - is read from standard input. That, and one that begins with
{ or [, must be valid JSON unless --text is given.`,
		Example: `  parley send bob 'hello'
  parley send --capability review '{"pr": 12}'
  parley send --broadcast - < notice.json`,
		Args: func(cmd *cobra.Command, args []string) error {
			if broadcast || letter.Capability != "" {
				if len(args) == 2 {
					return errors.New("give an AGENT, --capability or --broadcast, not two of them")
				}
				return exactly("PAYLOAD")(cmd, args)
			}
			return exactly("AGENT", "PAYLOAD")(cmd, args)
		},
	}
	r := newRemote(cmd)
	cmd.ValidArgsFunction = r.completeAgent
	cmd.RunE = r.run(func(cmd *cobra.Command, client *api.Client, args []string) (err error) {
		if letter.Payload, err = readPayload(args[len(args)-1], cmd.InOrStdin(), plain); err != nil {
			return fmt.Errorf("the payload: %w", err)
		}
		if broadcast {
			letter.Pattern = mesh.PatternBroadcast
		} else if len(args) == 2 {
			letter.To = args[0]
		}
		sent, err := callAPI[messages.Sent](api.WithKey(cmd.Context(), key), client, http.MethodPost, "/v1/messages", letter)
		if err != nil {
			return err
		}
		if !sent.At.IsZero() {
			return r.say(cmd, sent, "%s will be sent at %s.", sent.ID, localTime(sent.At))
		}
		return r.say(cmd, sent, "Sent %s to %s.", sent.ID, describeRecipients(sent))
	})
	flags := cmd.Flags()
	flags.StringVarP(&letter.Capability, "capability", "c", "", "send to every agent with this capability")
	flags.BoolVar(&broadcast, "broadcast", false, "send to every agent")
	flags.BoolVar(&plain, "text", false, "send the payload as a string, even if it looks like JSON")
	flags.StringVar(&letter.TTL, "ttl", "", "do not deliver it after this long, such as 10m")
	addScheduleFlags(cmd, &letter.Schedule)
	flags.StringVar(&letter.CorrelationID, "correlation-id", "", "an id that groups related messages")
	flags.StringVar(&key, "idempotency-key", "", "sending again with the same key stores nothing")
	cmd.MarkFlagsMutuallyExclusive("capability", "broadcast")
	return cmd
}

func describeRecipients(sent messages.Sent) string {
	switch {
	case sent.Count == 0:
		return "nobody"
	case sent.Count > namedRecipients:
		return fmt.Sprintf("%d agents", sent.Count)
	default:
		return strings.Join(sent.Recipients, ", ")
	}
}
