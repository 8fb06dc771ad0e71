package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	acp "github.com/coder/acp-go-sdk"

	"github.com/parley/parley/adapters/supervisor"
)

// stderrShown is how much of the end of a coding agent's standard error goes into the error of its crash.
const stderrShown = 1000

// session is a coding agent's process, and the one session that it is used for.
type session struct {
	agent    codingAgent
	dir      string
	settings settings
	process  *supervisor.Process
	conn     *acp.Connection
	// version is the coding agent's, and id is set once the session is open.
	version, id string
}

// configOption is one of a session's settings, such as its mode.
type configOption struct {
	ID    string `json:"id"`
	Value any    `json:"currentValue"`
}

func modeIn(options []configOption) string {
	at := slices.IndexFunc(options, func(o configOption) bool { return o.ID == "mode" })
	if at < 0 {
		return ""
	}
	return fmt.Sprint(options[at].Value)
}

// startAgent starts the process. Of the user's variables, those that the agent's settings have are overruled.
func startAgent(agent codingAgent, s surroundings, onRequest acp.MethodHandler, onUpdate func([]byte)) (*session, error) {
	own, err := agent.configure(s)
	if err != nil {
		return nil, err
	}
	if err := own.writeFiles(s.home); err != nil {
		return nil, err
	}
	env := map[string]string{}
	maps.Copy(env, s.userEnv)
	maps.Copy(env, own.env)
	env["HOME"] = s.home
	process, err := supervisor.Start(supervisor.Program{Command: s.command, Dir: s.dir, Env: env})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", agent.name, err)
	}
	conn := acp.NewConnection(onRequest, process.Stdin, withoutUpdates(process.Stdout, onUpdate))
	conn.SetLogger(slog.New(slog.DiscardHandler))
	return &session{agent: agent, dir: s.dir, settings: own, process: process, conn: conn}, nil
}

// send tells a refusal from the end of ctx, and from the end of the process.
func send[T any](ctx context.Context, s *session, method string, params any) (T, error) {
	answer, err := acp.SendRequest[T](s.conn, ctx, method, params)
	if err == nil {
		return answer, nil
	}
	if ctx.Err() != nil {
		return answer, context.Cause(ctx)
	}
	select {
	case <-s.conn.Done():
		return answer, s.errCrashed()
	default:
	}
	if strings.Contains(err.Error(), "broken pipe") {
		return answer, s.errCrashed()
	}
	return answer, &refusalError{fmt.Sprintf("%s refused %s: %v", s.agent.name, method, err)}
}

// refusalError is a coding agent's own answer to a request.
type refusalError struct{ message string }

func (e *refusalError) Error() string { return e.message }

func isRefusal(err error) bool {
	_, refused := errors.AsType[*refusalError](err)
	return refused
}

func (s *session) errCrashed() error {
	how := s.process.Exit()
	if how == nil {
		how = errors.New("its output could not be read")
	}
	said := s.process.Stderr()
	return failure(codeCrashed, "%s", strings.TrimSuffix(fmt.Sprintf("%s stopped: %v: %s", s.agent.name, how, said[max(0, len(said)-stderrShown):]), ": "))
}

// open resumes an earlier session if it can, or else begins one, and puts it in the mode that asks.
func (s *session) open(ctx context.Context, earlierID string) error {
	hello, err := send[acp.InitializeResponse](ctx, s, acp.AgentMethodInitialize, acp.InitializeRequest{ProtocolVersion: 1})
	if err != nil {
		return err
	}
	if hello.ProtocolVersion != 1 {
		return fmt.Errorf("%s speaks version %d of the Agent Client Protocol, and Parley speaks 1", s.agent.name, hello.ProtocolVersion)
	}
	if hello.AgentInfo != nil {
		s.version = hello.AgentInfo.Version
	}
	if earlierID != "" {
		// It is refused where the session's files are on another worker's disk, or were never written.
		if err := s.resume(ctx, earlierID); err != nil && !isRefusal(err) {
			return err
		}
	}
	if s.id == "" {
		if err := s.begin(ctx); err != nil {
			return err
		}
	}
	// A session without a title would pay a model to make one up.
	if _, err := send[json.RawMessage](ctx, s, acp.AgentMethodSessionSetTitle, map[string]string{"sessionId": s.id, "title": "Parley"}); err != nil && !isRefusal(err) {
		return err
	}
	return s.setAskingMode(ctx)
}

func (s *session) description() map[string]any {
	params := map[string]any{"cwd": s.dir, "mcpServers": append([]acp.McpServer{}, s.settings.servers...)}
	if s.settings.meta != nil {
		params["_meta"] = s.settings.meta
	}
	return params
}

func (s *session) begin(ctx context.Context) error {
	opened, err := send[acp.NewSessionResponse](ctx, s, acp.AgentMethodSessionNew, s.description())
	s.id = string(opened.SessionId)
	return err
}

func (s *session) resume(ctx context.Context, id string) error {
	params := s.description()
	params["sessionId"] = id
	if _, err := send[json.RawMessage](ctx, s, acp.AgentMethodSessionResume, params); err != nil {
		return err
	}
	s.id = id
	return nil
}

func (s *session) setAskingMode(ctx context.Context) error {
	params := map[string]string{"sessionId": s.id, "configId": "mode", "value": s.agent.askingMode}
	now, err := send[struct{ ConfigOptions []configOption }](ctx, s, acp.AgentMethodSessionSetConfigOption, params)
	if isRefusal(err) {
		return failure(codeUnsafe, "the mode %q, in which it asks, could not be set: %v", s.agent.askingMode, err)
	}
	if err != nil {
		return err
	}
	return s.agent.checkMode(modeIn(now.ConfigOptions))
}

func (a codingAgent) checkMode(mode string) error {
	if mode != a.askingMode {
		return failure(codeUnsafe, "%s is in the mode %q, and it asks only in %q", a.name, mode, a.askingMode)
	}
	return nil
}

// prompt returns when the coding agent has stopped working on it.
func (s *session) prompt(ctx context.Context, text string) (acp.StopReason, error) {
	params := acp.PromptRequest{SessionId: acp.SessionId(s.id), Prompt: []acp.ContentBlock{acp.TextBlock(text)}}
	answer, err := send[acp.PromptResponse](ctx, s, acp.AgentMethodSessionPrompt, params)
	return answer.StopReason, err
}

// interrupt asks the coding agent to stop working on its prompt.
func (s *session) interrupt(ctx context.Context) {
	// If the agent has gone, the prompt says so.
	_ = s.conn.SendNotification(ctx, acp.AgentMethodSessionCancel, acp.CancelNotification{SessionId: acp.SessionId(s.id)})
}
