package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strconv"
)

const (
	guardedAgents = 100
	policyCount   = 50
	centsLimit    = 900
)

// cents makes one request in ten go over the limit.
func cents(caller, number int) int { return (caller*131+number*37)%1000 + 1 }

func proposal(caller, number int) []byte {
	return fmt.Appendf(nil, `{"tool":"shop%d","action":"refund","resource":"order-%d-%d","parameters":{"cents":%d,"currency":"eur","reason":"damaged"}}`,
		(caller+number)%policyCount, caller, number, cents(caller, number))
}

func compareDecisions(ctx context.Context, s settings) error {
	return comparison{fmt.Sprintf("Decisions, %s", s.load), perSecond, s.load, []contender{
		againstEmpty("/v1/authorize", proposal),
		{"Parley embedded, with receipts", durableDecisions(s.binary)},
	}}.run(ctx, s.rounds)
}

func durableDecisions(binary string) trial {
	return func(ctx context.Context, dir string, load workload) (figures, error) {
		p, err := serveParley(ctx, binary, dir)
		if err != nil {
			return nil, err
		}
		defer p.stop()
		admin := p.connect(ctx, p.adminToken)
		return p.decisionRate(ctx, load, func() error { return awaitReceipts(ctx, admin, load.total()) })
	}
}

func (p parley) decisionRate(ctx context.Context, load workload, finish func() error) (figures, error) {
	tokens, err := p.setUpGuard(ctx, p.connect(ctx, p.adminToken))
	if err != nil {
		return nil, err
	}
	callers := p.connections(ctx, load.senders)
	return load.requestRate(ctx, proposal, func(ctx context.Context, caller, number int, body []byte) error {
		as := callers[caller]
		as.token = tokens[(caller+number*load.senders)%guardedAgents]
		answer, err := as.call(ctx, http.MethodPost, "/v1/authorize", body)
		if err != nil {
			return err
		}
		want := `"decision":"allow"`
		if cents(caller, number) > centsLimit {
			want = `"decision":"deny"`
		}
		if !bytes.Contains(answer, []byte(want)) {
			return fmt.Errorf("%s was answered with %s", body, answer)
		}
		return nil
	}, finish)
}

// setUpGuard gives each tool a policy of its own, which reads a parameter, and returns the agents' tokens.
func (p parley) setUpGuard(ctx context.Context, admin connection) (tokens []string, err error) {
	for i := range policyCount {
		source := fmt.Sprintf(`permit (principal, action, resource == ToolAction::"shop%[1]d_refund");
			forbid (principal, action, resource == ToolAction::"shop%[1]d_refund") when { context.parameters.cents > %[2]d };`, i, centsLimit)
		if _, err := admin.call(ctx, http.MethodPut, "/v1/policies/shop"+strconv.Itoa(i), fmt.Appendf(nil, `{"source":%q}`, source)); err != nil {
			return nil, err
		}
	}
	for i := range guardedAgents {
		agent, err := p.register(ctx, senderID(i))
		if err != nil {
			return nil, err
		}
		tokens = append(tokens, agent.token)
	}
	return tokens, nil
}

// awaitReceipts returns once the chain has that many. The route itself waits for those that are due.
func awaitReceipts(ctx context.Context, admin connection, count int) error {
	var head struct {
		Count int `json:"count"`
	}
	for head.Count < count {
		if err := admin.callInto(ctx, http.MethodGet, "/v1/receipts/head", nil, &head); err != nil {
			return err
		}
	}
	if head.Count != count {
		return fmt.Errorf("%d decisions have %d receipts", count, head.Count)
	}
	return nil
}
