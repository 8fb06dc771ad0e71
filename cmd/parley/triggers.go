package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/trigger"
	"github.com/parley/parley/handlers/triggers"
	api "github.com/parley/parley/sdk/go/client"
)

func triggersCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "triggers", Short: "List and manage webhook and cron triggers"}
	r := newRemote(cmd)
	withList(cmd, "List the triggers", func(cmd *cobra.Command) {
		header := []string{"ID", "NAME", "SOURCE", "TARGET", "STATUS", "URL OR SCHEDULE"}
		cmd.RunE = listAll(r, "/v1/triggers", header, func(t triggers.Trigger) []string {
			return []string{t.ID, t.Name, string(t.Source), t.Target, string(t.Status), cmp.Or(t.URL, t.Schedule)}
		})
	})
	cmd.AddCommand(createTriggerCommand(r), changeTriggerCommand(r), triggerSecretCommand(r),
		triggerCommand(r, "show", "Show a trigger", http.MethodGet, "", nil),
		triggerCommand(r, "pause", "Go on storing deliveries, but hold them back", http.MethodPost, "/pause", nil),
		triggerCommand(r, "resume", "Dispatch what was held back, and go on", http.MethodPost, "/resume", nil),
		triggerCommand(r, "remove", "Remove a trigger; its deliveries stay on the record", http.MethodDelete, "", nil),
		testTriggerCommand(r), hookDeliveriesCommand(r), signedCommand(r), refusalsCommand(r), replayCommand(r))
	return cmd
}

// triggerCommand makes one request about a trigger, and shows the trigger.
func triggerCommand(r *remote, verb, short, method, rest string, body any) *cobra.Command {
	return &cobra.Command{
		Use: verb + " ID", Short: short, Args: exactly("ID"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			return r.showTrigger(cmd, client, method, api.Path("/v1/triggers/%s", args[0])+rest, body)
		}),
	}
}

func (r *remote) showTrigger(cmd *cobra.Command, client *api.Client, method, path string, body any) error {
	t, err := callAPI[triggers.Trigger](cmd.Context(), client, method, path, body)
	if err != nil {
		return err
	}
	secret := t.Secret
	if !t.HasSecret && t.Source != trigger.Cron {
		secret = "none yet; give it with 'parley triggers secret " + t.ID + " --secret -'"
	}
	return r.details(cmd, t, [][]string{
		{"ID", t.ID}, {"Name", t.Name}, {"Source", string(t.Source)}, {"Target", t.Target}, {"Status", string(t.Status)}, {"URL", t.URL}, {"Secret", secret},
		{"Old secret until", localTime(t.PreviousSecretUntil)}, {"Event types", strings.Join(t.EventTypes, ",")},
		{"Schedule", strings.TrimSpace(t.Schedule + " " + t.Timezone)}, {"Next tick", localTime(t.NextTick)}, {"Trust", string(t.Trust)},
		{"Warning", t.Warning},
	})
}

func addSettingsFlags(cmd *cobra.Command, s *trigger.Settings) {
	flags := cmd.Flags()
	flags.StringVar(&s.Name, "name", "", "a name for people")
	flags.StringSliceVar(&s.EventTypes, "event-type", nil, "an event type or a family of them; may be repeated (default all)")
	flags.StringVar((*string)(&s.Trust), "trust", "", "the trust that its calls and messages carry")
	flags.StringVar(&s.Timeout, "timeout", "", "how long each of its calls may take (default 24h)")
	flags.Func("retry", `a retry policy for its calls, such as '{"max_attempts":8,"backoff":"1m"}'`, func(policy string) error {
		return codec.Decode([]byte(policy), &s.Retry)
	})
	flags.StringVar(&s.Schedule, "schedule", "", "for cron: such as '0 9 * * MON-FRI'")
	flags.StringVar(&s.Timezone, "timezone", "", "for cron: such as Europe/Berlin (default UTC)")
}

const secretUsage = "the secret, or - to read it from standard input"

func readSecret(cmd *cobra.Command, given string) (string, error) {
	if given != "-" {
		return given, nil
	}
	content, err := readFile(cmd, "-")
	if err != nil {
		return "", err
	}
	secret := strings.TrimSpace(string(content))
	if !utf8.ValidString(secret) {
		return "", errors.New("the secret is not UTF-8 text; save it as UTF-8")
	}
	if secret == "" {
		return "", errors.New("standard input holds no secret")
	}
	return secret, nil
}

func createTriggerCommand(r *remote) *cobra.Command {
	var (
		definition trigger.Definition
		format     string
	)
	cmd := &cobra.Command{
		Use:   "create SOURCE TARGET",
		Short: "Make a trigger and show its URL",
		Long: "Make a trigger. TARGET is agent.function for a call, or a capability for a message.\nSOURCE is one of " +
			strings.Join(texts(trigger.Sources()), ", ") + ".",
		Example: `  parley triggers create github reviewer.on_pr --event-type pull_request
  parley triggers create cron reports.daily --schedule '0 9 * * *' --timezone Europe/Berlin`,
		Args: exactly("SOURCE", "TARGET"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) (err error) {
			definition.Source, definition.Target = trigger.Source(args[0]), args[1]
			if err := codec.Decode([]byte(cmp.Or(format, "{}")), &definition.Format); err != nil {
				return fmt.Errorf("--format: %w", err)
			}
			if definition.Secret, err = readSecret(cmd, definition.Secret); err != nil {
				return err
			}
			return r.showTrigger(cmd, client, http.MethodPost, "/v1/triggers", definition)
		}),
	}
	addSettingsFlags(cmd, &definition.Settings)
	cmd.Flags().StringVar(&definition.Secret, "secret", "", secretUsage)
	cmd.Flags().StringVar(&format, "format", "", "for hmac and bearer: a `JSON` object that names the headers")
	return cmd
}

func changeTriggerCommand(r *remote) *cobra.Command {
	var change trigger.Settings
	cmd := triggerCommand(r, "change", "Change the settings that are given", http.MethodPatch, "", &change)
	addSettingsFlags(cmd, &change)
	cmd.Flags().StringVar(&change.Target, "target", "", "agent.function, or a capability")
	return cmd
}

func triggerSecretCommand(r *remote) *cobra.Command {
	var rotation trigger.Rotation
	cmd := triggerCommand(r, "secret", "Give a trigger its secret, or rotate it", http.MethodPost, "/secret", &rotation)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) (err error) {
		rotation.Secret, err = readSecret(cmd, rotation.Secret)
		return err
	}
	cmd.Flags().StringVar(&rotation.Secret, "secret", "", secretUsage+" (default a new one, if the provider takes ours)")
	cmd.Flags().StringVar(&rotation.Overlap, "overlap", "", "how long the secret before it still counts (default 24h)")
	return cmd
}
