package main

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/parley/parley/handlers/budgets"
	"github.com/parley/parley/handlers/paging"
	api "github.com/parley/parley/sdk/go/client"
)

func usageCommand() *cobra.Command {
	var (
		by, agent, tree string
		since           moment
	)
	cmd := &cobra.Command{
		Use: "usage", Short: "Add up the tokens that models have used", Args: exactly(),
		Example: `  parley usage --by model --since 7d
  parley usage --by call --tree ID`,
	}
	r := newRemote(cmd)
	cmd.RunE = r.run(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		query := url.Values{"by": {by}, "agent": {agent}, "tree": {tree}, "since": {since.String()}}
		totals, err := listAPI[budgets.UsageTotal](cmd.Context(), client, "/v1/usage", query)
		if err != nil {
			return err
		}
		header := []string{strings.ToUpper(by), "EXCHANGES", "UNREPORTED", "INPUT", "OUTPUT", "TOKENS"}
		return showPage(r, cmd, paging.Page[budgets.UsageTotal]{Items: totals}, header, func(t budgets.UsageTotal) []string {
			return []string{t.Key, fmt.Sprint(t.Exchanges), fmt.Sprint(t.Unreported), fmt.Sprint(t.InputTokens), fmt.Sprint(t.OutputTokens), fmt.Sprint(t.Tokens)}
		})
	})
	flags := cmd.Flags()
	flags.StringVar(&by, "by", "agent", "agent, model, call or tree")
	flags.StringVar(&agent, "agent", "", "only this agent's")
	flags.StringVar(&tree, "tree", "", "only those in the tree of the call with this `id`")
	flags.Var(&since, "since", "only those from then on: a date, a time, or how long ago")
	completeFlag(cmd, "by", "agent", "model", "call", "tree")
	return cmd
}
