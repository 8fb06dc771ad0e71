package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/parley/parley/sdk/go/agent"
	"github.com/parley/parley/sdk/go/client"
)

// beAgentArgument makes this program an agent that has one function, and waits for calls.
const beAgentArgument = "be-agent"

func beAgent(id string) {
	a := agent.New(id)
	agent.Skill(a, "echo", func(_ context.Context, text string) (string, error) { return text, nil })
	a.Main()
}

// measureIdlePackages weighs what agents on the Go SDK cost the server that runs them, while nobody calls them.
func measureIdlePackages(ctx context.Context, s settings) error {
	return inTempDir(func(dir string) error {
		p, err := serveWithDefaults(ctx, s.binary, filepath.Join(dir, "data"), "--allow-exec")
		if err != nil {
			return err
		}
		defer p.stop()
		if err := p.idle(ctx, s, "no packages"); err != nil {
			return err
		}
		count := max(1, s.agents/200)
		for number := range count {
			if err := p.installAgent(ctx, dir, fmt.Sprint("agent-", number)); err != nil {
				return err
			}
		}
		return p.idle(ctx, s, fmt.Sprint(count, " idle packages"))
	})
}

func (p parley) installAgent(ctx context.Context, dir, name string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	source := filepath.Join(dir, name)
	if err := os.Mkdir(source, 0o700); err != nil {
		return err
	}
	manifest := fmt.Appendf(nil, "name: %s\nversion: 1\nrun: [%q, %s, %[1]s]\n", name, self, beAgentArgument)
	if err := os.WriteFile(filepath.Join(source, "parley.yaml"), manifest, 0o600); err != nil {
		return err
	}
	admin := p.admin()
	plan, err := admin.PlanPackage(ctx, client.PlanRequest{Source: source})
	if err != nil {
		return err
	}
	if _, err := admin.InstallPackage(ctx, name, client.DeployRequest{Source: source, Digest: plan.Digest}); err != nil {
		return err
	}
	installed, err := admin.AwaitPackage(ctx, name)
	if err == nil && installed.Status != "running" {
		return fmt.Errorf("%s is %s: %s", name, installed.Status, installed.Problem)
	}
	return err
}
