package harness

import (
	"context"
	"net/http"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/sdk/go/client"
)

// maxCorrections is how often an answer that does not fit is sent back.
const maxCorrections = 2

// run is one run of a step: from the start of the coding agent to its answer, or to a failure.
type run struct {
	request
	call       *call
	agent      codingAgent
	command    []string
	account    account
	readAnswer func(message string) (codec.Raw, error)
	sdk        *events
	// fail ends the run with that error.
	fail context.CancelCauseFunc
}

// prepare finds all that can be wrong before anything is started.
func prepare(asked request) (r *run, err error) {
	r = &run{request: asked}
	if r.agent, err = agentNamed(asked.Agent); err != nil {
		return nil, err
	}
	if r.readAnswer, err = answerReader(asked.Schema); err != nil {
		return nil, err
	}
	if r.command, err = r.agent.locate(asked.Command); err != nil {
		return nil, err
	}
	provider, err := r.agent.provider(asked.Model)
	if err != nil {
		return nil, err
	}
	r.account, err = provider.fromEnv()
	return r, err
}

func perform(ctx context.Context, asked request, sdk *events) (Result, error) {
	r, err := prepare(asked)
	if err != nil {
		return Result{}, err
	}
	// An outage of Parley is waited out, since the work so far is in the coding agent's process.
	api := &client.Client{URL: r.URL, Token: r.Token, Patience: maxTimeout}
	r.sdk, r.call = sdk, &call{api: api, id: r.CallID, step: r.Step, gone: ctx.Done()}
	ctx, r.fail = context.WithCancelCause(client.ForCall(ctx, r.CallID))
	defer r.fail(nil)

	earlier, err := r.call.readHistory(ctx)
	if err != nil {
		return Result{}, err
	}
	r.call.place = client.Place{Attempt: r.Attempt, Branch: below(r.Branch, r.call.stepName("run", len(earlier.starts)+1))}
	r.call.clock = startClock(r.timeout(), earlier.elapsed,
		func() { r.fail(failure(codeLimit, "the coding agent was not done after %v", r.timeout())) },
		func(idle bool) { sdk.send(event{Waiting: &idle}) })
	defer r.call.clock.stop()
	actions, err := r.call.catchUp(ctx, earlier)
	if err != nil {
		return Result{}, err
	}
	prompt := taskPrompt(asked)
	if len(earlier.starts) > 0 {
		prompt = resumePrompt(asked, actions)
	}
	home, err := makeHome(r.Step)
	if err != nil {
		return Result{}, err
	}
	result, err := r.work(ctx, earlier, home, prompt)
	// After a failure the session is kept, for a retry to go on with.
	if err == nil {
		removeHome(home)
	}
	return result, err
}

// work serves the coding agent its model and its tools for as long as it runs.
func (r *run) work(ctx context.Context, earlier history, home, prompt string) (Result, error) {
	tools, err := r.call.offeredTools(ctx, r.Tools)
	if err != nil {
		return Result{}, err
	}
	routes := http.NewServeMux()
	if err := (&gateway{call: r.call, fail: r.fail, done: map[string]int{}}).mount(ctx, routes, tools); err != nil {
		return Result{}, err
	}
	m := &meter{
		call: r.call, account: r.account, maxTurns: r.MaxTurns, maxTotalTokens: r.MaxTotalTokens,
		run: len(earlier.starts) + 1, fail: r.fail, spent: earlier.spent, unreported: earlier.unreported,
	}
	m.mount(routes)
	local, err := serveLocally(ctx, routes)
	if err != nil {
		return Result{}, err
	}
	given := surroundings{
		command: r.command, userEnv: r.Env, home: home, dir: r.Dir, model: r.Model, url: local.url, key: local.key, hasTools: len(tools) > 0,
	}
	result, err := r.runAgent(ctx, earlier, given, m, prompt)
	local.close()
	result.totals = m.totals()
	return result, err
}

func (r *run) runAgent(ctx context.Context, earlier history, given surroundings, m *meter, prompt string) (Result, error) {
	c := newConversation(r.request, r.agent, r.call, r.sdk, r.fail)
	s, err := startAgent(r.agent, given, c.handle, func(update []byte) { c.update(ctx, update) })
	if err != nil {
		return Result{}, err
	}
	defer s.process.Stop()
	// A write to an agent that has stopped reading would otherwise outlast the run.
	defer context.AfterFunc(ctx, func() { _ = s.process.Stdin.SetWriteDeadline(time.Now()) })()
	if err := s.open(ctx, earlier.sessionID); err != nil {
		return Result{}, err
	}
	if err := r.call.writeStep(ctx, "step", r.call.stepName("start", m.run), r.Branch, startRecord{s.id}); err != nil {
		return Result{}, err
	}
	answer, err := r.converse(ctx, c, s, m, prompt)
	// An error that was reported would be given to the next attempt, which should hear what a person has found instead.
	attemptEnds := isClosed(r.call.gone) || err != nil && failureOf(err).Retryable
	c.close(ctx, !attemptEnds)
	return Result{Answer: answer, SessionID: s.id}, err
}

// converse prompts until there is an answer. The limit of turns bounds it, as each prompt takes at least one.
func (r *run) converse(ctx context.Context, c *conversation, s *session, m *meter, prompt string) (codec.Raw, error) {
	for corrections := 0; ; {
		reply, err := c.prompt(ctx, s, prompt)
		switch {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case err != nil && !isRefusal(err):
			return nil, err
		case len(reply.refusals) > 0:
			prompt = refusalPrompt(reply.refusals)
			continue
		case m.lastFailure() != nil:
			return nil, m.lastFailure()
		case err != nil:
			return nil, failure(codeCrashed, "%v", err)
		case reply.stop != acp.StopReasonEndTurn:
			return nil, failure(codeAnswer, "%s stopped without an answer: %s", r.agent.name, reply.stop)
		}
		answer, mismatch := r.readAnswer(reply.text)
		if mismatch == nil {
			return answer, nil
		}
		if corrections == maxCorrections {
			return nil, failure(codeAnswer, "the answer of %s does not fit the schema: %v", r.agent.name, mismatch)
		}
		corrections++
		prompt = correctionPrompt(mismatch)
	}
}
