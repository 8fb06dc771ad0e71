package main

import (
	"net/http"

	"github.com/spf13/cobra"

	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/fault"
	api "github.com/parley/parley/sdk/go/client"
)

func kindNames() string { return fault.List(erasure.Kinds()) }

func retentionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "retention", Short: "Erase payloads once they reach an age"}
	r := newRemote(cmd)
	withList(cmd, "List for how long each kind is kept", func(cmd *cobra.Command) {
		cmd.RunE = listAll(r, "/v1/retention", []string{"KIND", "AGE", "SET BY", "AT"}, func(rule erasure.RetentionRule) []string {
			return []string{string(rule.Kind), string(rule.Age), string(rule.SetBy), localTime(rule.SetAt)}
		})
	})
	cmd.AddCommand(&cobra.Command{
		Use: "set KIND AGE", Short: "Erase the payloads of a kind at an age, those that are older already too", Args: exactly("KIND", "AGE"),
		Long:    "Erase the payloads of a kind at an age, those that are older already too.\n\nThe kinds are " + kindNames() + ".",
		Example: "  parley retention set messages 90d",
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			wanted := erasure.Retention{Age: erasure.Age(args[1])}
			rule, err := callAPI[erasure.RetentionRule](cmd.Context(), client, http.MethodPut, api.Path("/v1/retention/%s", args[0]), wanted)
			if err != nil {
				return err
			}
			return r.say(cmd, rule, "The payloads of %s are erased after %s.", rule.Kind, rule.Age)
		}),
	}, &cobra.Command{
		Use: "remove KIND", Short: "Keep the payloads of a kind for good", Args: exactly("KIND"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			removed, err := callAPI[erasure.RetentionRemoved](cmd.Context(), client, http.MethodDelete, api.Path("/v1/retention/%s", args[0]), nil)
			if err != nil {
				return err
			}
			return r.say(cmd, removed, "The payloads of %s are kept for good.", removed.Kind)
		}),
	})
	return cmd
}
