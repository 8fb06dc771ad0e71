package main

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/handlers/budgets"
	"github.com/parley/parley/handlers/paging"
	api "github.com/parley/parley/sdk/go/client"
)

var budgetHeader = []string{"NAME", "AGENT", "COUNTS", "PER", "LIMIT", "SPENT", "LEFT", "UNIT"}

func budgetsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "budgets", Short: "Limit the tokens and the money that agents spend"}
	r := newRemote(cmd)
	withList(cmd, "List the budgets, with what is spent of each", func(cmd *cobra.Command) {
		callID := cmd.Flags().String("call", "", "list those of this call's tree, by its `id`")
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if *callID != "" {
				return listTreeBudgets(r, *callID)(cmd, args)
			}
			return listAll(r, "/v1/budgets", budgetHeader, budgetRow)(cmd, args)
		}
	})
	show := &cobra.Command{
		Use: "show NAME", Short: "Show a budget, with what is spent of it", Args: exactly("NAME"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			b, err := callAPI[budgets.BudgetState](cmd.Context(), client, http.MethodGet, api.Path("/v1/budgets/%s", args[0]), nil)
			if err != nil {
				return err
			}
			return r.details(cmd, b, budgetDetails(b))
		}),
	}
	cmd.AddCommand(setBudgetCommand(r), show, removeCommand(r, "budget", "/v1/budgets/%s"))
	return cmd
}

// listTreeBudgets shows those of a call's tree.
func listTreeBudgets(r *remote, callID string) func(*cobra.Command, []string) error {
	return r.run(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		page, err := callAPI[paging.Page[budgets.BudgetState]](cmd.Context(), client, http.MethodGet, api.Path("/v1/calls/%s/budgets", callID), nil)
		if err != nil {
			return err
		}
		return showPage(r, cmd, page, budgetHeader, budgetRow)
	})
}

func setBudgetCommand(r *remote) *cobra.Command {
	var (
		plan budget.Plan
		sum  budget.Sum
	)
	cmd := &cobra.Command{
		Use: "set NAME LIMIT", Short: "Put a budget in force, or change the limit and the given flags of one", Args: exactly("NAME", "LIMIT"),
		Example: `  parley budgets set research 2000000 --per day --agent researcher
  parley budgets set refunds 500 --per day --tool stripe --action refund --parameter amount --currency EUR
  parley budgets set refunds 800`,
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			path := api.Path("/v1/budgets/%s", args[0])
			former, err := callAPI[budgets.BudgetState](cmd.Context(), client, http.MethodGet, path, nil)
			if err != nil && api.Code(err) != "not_found" {
				return err
			}
			plan.Limit = budget.Amount(args[1])
			plan.Per, plan.Agent, plan.Sum = cmp.Or(plan.Per, former.Per), cmp.Or(plan.Agent, former.Agent), former.Sum
			if !cmd.Flags().Changed("group") {
				plan.ApproverGroups = former.ApproverGroups
			}
			if sum != (budget.Sum{}) {
				plan.Sum = &sum
			}
			b, err := callAPI[budgets.BudgetState](cmd.Context(), client, http.MethodPut, path, plan)
			if err != nil {
				return err
			}
			return r.details(cmd, b, budgetDetails(b))
		}),
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&plan.Per), "per", "", "hour, day, week or month in UTC, or tree for each tree of calls; a new budget needs it")
	flags.StringVar(&plan.Agent, "agent", "", "count only this agent; by default all agents share the budget")
	flags.StringArrayVar(&plan.ApproverGroups, "group", nil, "a group that whoever allows more must be in")
	flags.StringVar(&sum.Tool, "tool", "", "add up a parameter of this tool's action, in place of tokens")
	flags.StringVar(&sum.Action, "action", "", "that action")
	flags.StringVar(&sum.Parameter, "parameter", "", "that parameter, such as amount or price.amount")
	flags.StringVar(&sum.Currency, "currency", "", "count only actions in this currency, and refuse those in one that no budget has")
	flags.StringVar(&sum.CurrencyParameter, "currency-parameter", "", `the parameter that names the currency, if that is not "currency"`)
	completeFlag(cmd, "per", budget.PerHour, budget.PerDay, budget.PerWeek, budget.PerMonth, budget.PerTree)
	return cmd
}

func countedBy(b budgets.BudgetState) string {
	if b.Sum == nil {
		return "tokens"
	}
	return fmt.Sprintf("%s of %s.%s", b.Sum.Parameter, b.Sum.Tool, b.Sum.Action)
}

func budgetRow(b budgets.BudgetState) []string {
	balance := cmp.Or(b.Balance, &budgets.Balance{})
	return []string{
		cmp.Or(b.Name, "(the caller's)"), cmp.Or(b.Agent, "(all)"), countedBy(b), string(b.Per),
		string(b.Limit), string(balance.Spent), string(balance.Left), b.Unit,
	}
}

func budgetDetails(b budgets.BudgetState) [][]string {
	rows := [][]string{
		{"Name", b.Name}, {"Agent", cmp.Or(b.Agent, "(all)")}, {"Counts", countedBy(b)},
		{"Limit", fmt.Sprintf("%s per %s", b.Limit.In(b.Unit), b.Per)}, {"Groups", strings.Join(b.ApproverGroups, ", ")},
	}
	if b.Balance == nil {
		return append(rows, []string{"Spent", "see 'parley budgets --call ID' for one tree"})
	}
	rows = append(rows, []string{"Spent", string(b.Balance.Spent)})
	if b.Sum == nil {
		rows = append(rows, []string{"Of that, reserved", string(b.Balance.Reserved)}, []string{"Added by people", string(b.Balance.Granted)})
	}
	if b.Balance.Rejected {
		rows = append(rows, []string{"More", "a person has refused it"})
	}
	return append(rows, []string{"Left", string(b.Balance.Left)}, []string{"Until", localTime(b.Balance.Until)}, []string{"Approval", b.Balance.ApprovalID})
}
