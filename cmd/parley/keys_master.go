package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/parley/parley/adapters/datadir"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/handlers/rotation"
	"github.com/parley/parley/internal/signal"
	api "github.com/parley/parley/sdk/go/client"
)

const (
	rotationPoll = 200 * time.Millisecond
	// rotationOutage is how long the command waits for a server that has gone away.
	rotationOutage = time.Minute
)

var errUnconfirmed = errors.New("nothing was changed; to end those tokens, repeat this with --yes")

func masterKeyStatus(ctx context.Context, client *api.Client) (rotation.MasterKeyStatus, error) {
	return callAPI[rotation.MasterKeyStatus](ctx, client, http.MethodGet, "/v1/master-key", nil)
}

func masterKeysCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use: "master", Short: "List the master keys, and what is left of the earlier ones", Args: exactly(),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, _ []string) error {
			status, err := masterKeyStatus(cmd.Context(), client)
			if err != nil {
				return err
			}
			rows := [][]string{{"GENERATION", "FINGERPRINT", "STATUS", "SINCE", "BY"}}
			for _, key := range status.Keys {
				rows = append(rows, []string{strconv.Itoa(key.Generation), key.Fingerprint, string(key.Status), localTime(key.RotatedAt), string(key.RotatedBy)})
			}
			if err := r.table(cmd, status, rows); err != nil || r.json {
				return err
			}
			if !status.Finished {
				cmd.PrintErrln("\nThe last rotation has not finished.", visible(status.Failure))
			}
			listTokens(cmd, "Tokens of earlier master keys that still work", status.OldTokens)
			listTokens(cmd, "Tokens that the last retirement ended", status.EndedTokens)
			listSecrets(cmd, status.OldSecrets)
			return nil
		}),
	}
}

func rotateMasterCommand(r *remote) *cobra.Command {
	var (
		request   rotation.RotationRequest
		confirmed bool
	)
	cmd := &cobra.Command{
		Use: "rotate-master", Short: "Move a running mesh to a new master key", Args: exactly(),
		Long: `Move a running mesh to a new master key.

A single server with a master.key makes the new key, and adds it to that file.
Otherwise give every node the new key first: as another line of master.key, or
as PARLEY_KEY=OLD,NEW. Tokens go on working until the old key is retired.`,
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, _ []string) error {
			before, err := masterKeyStatus(cmd.Context(), client)
			if err != nil {
				return err
			}
			if request.Retire && !confirmed {
				old, current := before.OldTokens, before.CurrentTokens
				return refuseUnconfirmed(r, cmd, before, control.TokenList{Items: slices.Concat(old.Items, current.Items), Count: old.Count + current.Count})
			}
			change := rotation.MasterKeyChange{MasterKeyStatus: before}
			if before.Finished || request.Retire {
				if change, err = callAPI[rotation.MasterKeyChange](cmd.Context(), client, http.MethodPost, "/v1/master-key/rotate", request); err != nil {
					return err
				}
			} else {
				cmd.PrintErrln("The last rotation has not finished, so this waits for it and begins no other.")
			}
			current := change.Keys[len(change.Keys)-1]
			cmd.PrintErrf("The mesh now uses master key %d, whose fingerprint is %s.\n"+
				"Back it up now: it is in the server's master.key or PARLEY_KEY, and the log is of no use without it.\n", current.Generation, current.Fingerprint)
			if request.Retire {
				reportRetirement(r, cmd, client, change)
			}
			// The answer is printed even if the wait fails, since it may hold the caller's only token.
			err = awaitRotation(cmd, client, &change.MasterKeyStatus)
			if r.json {
				return errors.Join(err, r.say(cmd, change, ""))
			}
			if err == nil && change.OldTokens.Count > 0 {
				cmd.PrintErrf("Tokens of earlier master keys that still work: %d. 'parley keys retire-master' lists them, and can end them.\n", change.OldTokens.Count)
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&request.Retire, "retire", false, "after a leak: also end every token that exists, at the same moment")
	cmd.Flags().BoolVar(&confirmed, "yes", false, "with --retire: end the tokens, rather than only list them")
	return cmd
}

// awaitRotation keeps the status up to date until the rotation is finished.
func awaitRotation(cmd *cobra.Command, client *api.Client, status *rotation.MasterKeyStatus) error {
	ctx := cmd.Context()
	for !status.Finished {
		if status.Failure != "" {
			return fmt.Errorf("the rotation has not finished, and the server keeps trying: %s", status.Failure)
		}
		if !signal.Pause(ctx, rotationPoll) {
			return errors.New("the rotation has not finished; the server goes on with it")
		}
		if err := refreshRotation(cmd, client, status); err != nil {
			return err
		}
	}
	cmd.PrintErrln("The rotation has finished.")
	return nil
}

func refreshRotation(cmd *cobra.Command, client *api.Client, status *rotation.MasterKeyStatus) error {
	ctx, cancel := context.WithTimeout(cmd.Context(), rotationOutage)
	defer cancel()
	err := retryThroughOutage(ctx, cmd, func() error {
		latest, err := masterKeyStatus(ctx, client)
		if err == nil {
			*status = latest
		}
		return err
	})
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return errors.New("the server has been away for a minute; it finishes the rotation once it is back")
	}
	return err
}

func retireMasterCommand(r *remote) *cobra.Command {
	var confirmed bool
	cmd := &cobra.Command{
		Use: "retire-master", Short: "End the tokens that earlier master keys made", Args: exactly(),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, _ []string) error {
			before, err := masterKeyStatus(cmd.Context(), client)
			if err != nil {
				return err
			}
			if len(before.Keys) == 1 {
				return errors.New("the mesh has only ever had its current master key; run 'parley keys rotate-master --retire'")
			}
			if !confirmed {
				return refuseUnconfirmed(r, cmd, before, before.OldTokens)
			}
			change, err := callAPI[rotation.MasterKeyChange](cmd.Context(), client, http.MethodPost, "/v1/master-key/retire", nil)
			if err != nil {
				return err
			}
			reportRetirement(r, cmd, client, change)
			if r.json {
				return r.say(cmd, change, "")
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&confirmed, "yes", false, "end the tokens, rather than only list them")
	return cmd
}

// refuseUnconfirmed says what a retirement would end.
func refuseUnconfirmed(r *remote, cmd *cobra.Command, status rotation.MasterKeyStatus, ending control.TokenList) error {
	if r.json {
		return errors.Join(r.say(cmd, status, ""), errUnconfirmed)
	}
	listTokens(cmd, "Tokens that this would end", ending)
	cmd.PrintErrln("\nadmin.token would get a new token, and so would the API key that you are using, if any.")
	return errUnconfirmed
}

// reportRetirement says what has ended and what to do next, and moves the client to its new token.
func reportRetirement(r *remote, cmd *cobra.Command, client *api.Client, change rotation.MasterKeyChange) {
	isNew := change.Token != "" && change.Token != client.Token
	if isNew {
		client.Token = change.Token
	}
	if r.json {
		return
	}
	cmd.PrintErrln("No token of an earlier master key works any more.")
	listTokens(cmd, "Tokens that have ended", change.EndedTokens)
	listTokens(cmd, "Tokens that still work", change.CurrentTokens)
	listSecrets(cmd, change.OldSecrets)
	cmd.PrintErrln("\nGet an API key a new token with 'parley keys renew ID', and register each agent again.")
	// A token that the next command will find in admin.token need not be left on the screen.
	if saved, _ := datadir.Dir(r.data).AdminToken(); isNew && (change.Token != saved || hasTokenInEnvironment()) {
		cmd.PrintErrln("Your own token has ended. This is the new one:")
		fmt.Fprintln(cmd.OutOrStdout(), change.Token)
	}
}

func hasTokenInEnvironment() bool {
	return os.Getenv("PARLEY_TOKEN") != "" || os.Getenv("PARLEY_ADMIN_TOKEN") != ""
}

func renewKeyCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use: "renew ID", Short: "Print a key's token under the current master key", Args: exactly("ID"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			key, err := callAPI[rotation.RenewedKey](cmd.Context(), client, http.MethodPost, api.Path("/v1/keys/%s/renew", args[0]), nil)
			if err != nil {
				return err
			}
			return r.reveal(cmd, key, key.Token, "Renewed the key %s (%s) under master key %d.", key.ID, key.Name, key.Generation)
		}),
	}
}

func listTokens(cmd *cobra.Command, title string, tokens control.TokenList) {
	rows := [][]string{{"HOLDER", "NAME", "TOKEN", "ISSUED", "BY", "RENEWED"}}
	for _, token := range tokens.Items {
		renewed := ""
		if token.Renewed {
			renewed = "yes"
		}
		rows = append(rows, []string{string(token.Holder), token.Name, token.ID, localTime(token.IssuedAt), string(token.IssuedBy), renewed})
	}
	listAside(cmd, title, tokens.Count, rows)
}

func listSecrets(cmd *cobra.Command, secrets control.SecretList) {
	rows := [][]string{{"KIND", "NAME"}}
	for _, secret := range secrets.Items {
		rows = append(rows, []string{secret.Kind, secret.Name})
	}
	listAside(cmd, "Secrets to change if an earlier master key has leaked", secrets.Count, rows)
}

// listAside prints a table on standard error, which leaves standard output for a new token. The rows may be fewer than count.
func listAside(cmd *cobra.Command, title string, count int, rows [][]string) {
	cmd.PrintErrf("\n%s: %d.\n", title, count)
	if count == 0 {
		return
	}
	columns := newColumns(cmd.ErrOrStderr())
	for _, row := range rows {
		writeRow(columns, row)
	}
	_ = columns.Flush() // Standard error has nowhere to report its own failure.
	if more := count - (len(rows) - 1); more > 0 {
		cmd.PrintErrf("And %d more.\n", more)
	}
}
