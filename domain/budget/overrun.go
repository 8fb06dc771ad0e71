package budget

import (
	"fmt"
	"slices"
	"strings"

	"github.com/parley/parley/domain/guard"
)

// Rule is among the rules of a verdict that a budget has changed.
const Rule = "budgets"

// Overrun tells a person which budget a request would go over, and by how much.
type Overrun struct {
	Budget         string   `json:"budget,omitzero" doc:"Absent for the budget that a caller gave a tree."`
	Per            Period   `json:"per" enum:"hour,day,week,month,tree"`
	Unit           string   `json:"unit"`
	Limit          Amount   `json:"limit" doc:"With all that people have added to it."`
	Spent          Amount   `json:"spent"`
	Amount         Amount   `json:"amount" doc:"What is asked for."`
	Over           Amount   `json:"over"`
	ApproverGroups []string `json:"approver_groups,omitzero"`
}

func (o Overrun) String() string {
	return fmt.Sprintf("it would go %s over %s, which allows %s per %s and has %s spent", o.Over.In(o.Unit), titleOf(o.Budget), o.Limit, o.Per, o.Spent)
}

// AppliesTo reports whether a person's yes to this overrun lets a claim go as far over.
func (o Overrun) AppliesTo(c Claim) bool {
	return o.Budget == c.Budget.Name && o.Unit == c.Budget.Unit() && !c.Amount.Exceeds(o.Amount) &&
		!slices.ContainsFunc(c.Budget.ApproverGroups, func(group string) bool { return !slices.Contains(o.ApproverGroups, group) })
}

// Escalate has a verdict ask a person about the overruns, as well as about whatever policy asks.
func Escalate(v guard.Verdict, overruns []Overrun) guard.Verdict {
	if len(overruns) == 0 || v.Decision == guard.Deny || slices.Contains(v.Rules, Rule) {
		return v
	}
	var reasons []string
	if v.Decision == guard.RequireApproval {
		reasons = []string{v.Reason}
	} else {
		v.Decision, v.Rules, v.ApproverGroups = guard.RequireApproval, nil, nil
	}
	for _, o := range overruns {
		reasons = append(reasons, o.String())
		v.ApproverGroups = slices.Concat(v.ApproverGroups, o.ApproverGroups)
	}
	slices.Sort(v.ApproverGroups)
	v.ApproverGroups = slices.Compact(v.ApproverGroups)
	v.Reason = strings.Join(reasons, "; ")
	v.Rules = append(slices.Clip(v.Rules), Rule)
	return v
}
