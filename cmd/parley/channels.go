package main

import (
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/parley/parley/domain/channel"
	"github.com/parley/parley/handlers/notices"
	api "github.com/parley/parley/sdk/go/client"
)

func channelsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "channels", Short: "Manage where people are told of approvals, alerts and incidents"}
	r := newRemote(cmd)
	withList(cmd, "List the channels", func(cmd *cobra.Command) {
		cmd.RunE = listAll(r, "/v1/channels", []string{"NAME", "KIND", "STATUS", "HOST", "GROUP", "CALLBACK"}, func(c notices.Channel) []string {
			status := "active"
			if c.Disabled {
				status = "disabled"
			}
			return []string{c.Name, string(c.Kind), status, c.Host, c.ApproverGroup, c.CallbackURL}
		})
	})
	var d channel.Setup
	set := &cobra.Command{
		Use: "set NAME URL --secret SECRET", Short: "Set a channel up, in place of any of that name", Args: exactly("NAME", "URL"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) (err error) {
			if d.Secret, err = readSecret(cmd, d.Secret); err != nil {
				return err
			}
			d.URL = args[1]
			c, err := callAPI[notices.Channel](cmd.Context(), client, http.MethodPut, api.Path("/v1/channels/%s", args[0]), d)
			if err != nil {
				return err
			}
			return r.details(cmd, c, [][]string{
				{"Name", c.Name}, {"Kind", string(c.Kind)}, {"Host", c.Host}, {"Event types", strings.Join(c.EventTypes, ",")},
				{"Group", c.ApproverGroup}, {"Interactivity URL", c.CallbackURL},
			})
		}),
	}
	set.Flags().StringVar((*string)(&d.Kind), "kind", string(channel.Webhook), "webhook, slack or aegis")
	set.Flags().StringVar(&d.Secret, "secret", "", secretUsage)
	set.Flags().StringSliceVar(&d.EventTypes, "event-type", nil, "an event `type` to tell of (default all that need a person, and no failed calls)")
	set.Flags().StringVar(&d.ApproverGroup, "group", "", "leave out the requests for approval that do not need this group")
	set.Flags().StringToStringVar(&d.Approvers, "approver", nil, "for slack: `USER=KEY`, a Slack user's id and the id of the key that they decide as")
	cobra.CheckErr(set.MarkFlagRequired("secret"))
	completeFlag(set, "kind", channel.Webhook, channel.Slack, channel.Aegis)
	cmd.AddCommand(set, removeCommand(r, "channel", "/v1/channels/%s"))
	return cmd
}
