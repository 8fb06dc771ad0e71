package main

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/handlers/agents"
	"github.com/parley/parley/handlers/paging"
	api "github.com/parley/parley/sdk/go/client"
)

func agentsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "agents", Short: "List and manage agents"}
	r := newRemote(cmd)
	withList(cmd, "List the registered agents", func(cmd *cobra.Command) { listAgents(cmd, r) })
	cmd.AddCommand(registerCommand(r), unregisterCommand(r), tokenCommand(r), allowCommand(r), grantCommand(r), tierCommand(r),
		sanctionCommand(r, "freeze", "Shut an agent out until it is unfrozen", "Froze"),
		sanctionCommand(r, "unfreeze", "Let a frozen agent back in", "Unfroze"),
		sanctionCommand(r, "revoke", "Shut an agent out for good", "Revoked"))
	return cmd
}

func listAgents(cmd *cobra.Command, r *remote) {
	capability := cmd.Flags().String("capability", "", "only agents with this capability")
	status := cmd.Flags().String("status", "", "only agents that are online, or offline")
	completeFlag(cmd, "status", mesh.Online, mesh.Offline)
	cmd.RunE = r.run(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		listed, err := listAPI[agents.Agent](cmd.Context(), client, "/v1/agents", url.Values{"capability": {*capability}, "status": {*status}})
		if err != nil {
			return err
		}
		rows := [][]string{{"ID", "STATUS", "CAPABILITIES", "LAST SEEN", "FUNCTIONS"}}
		for _, agent := range listed {
			if agent.Frozen {
				agent.Status += " (frozen)"
			}
			functions := make([]string, len(agent.Functions))
			for i, declared := range agent.Functions {
				functions[i] = declared.Name
			}
			rows = append(rows, []string{
				agent.ID, string(agent.Status), strings.Join(agent.Capabilities, ","), humanize.Time(agent.LastSeen), brief(strings.Join(functions, ",")),
			})
		}
		return r.table(cmd, paging.Page[agents.Agent]{Items: listed}, rows)
	})
}

func addRegistrationFlags(cmd *cobra.Command, registration *mesh.Registration) {
	cmd.Flags().StringSliceVarP(&registration.Capabilities, "capability", "c", nil, "a capability of the agent; may be repeated")
	cmd.Flags().Func("signal", "`signals` for its inbox: "+strings.Join(texts(mesh.Signals()), ", "), func(list string) error {
		for signal := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
			registration.Signals = append(registration.Signals, mesh.Signal(signal))
		}
		return nil
	})
	completeFlag(cmd, "signal", mesh.Signals()...)
	cmd.Flags().Func("function", "the `name` of a function that it can be called for; may be repeated", func(name string) error {
		registration.Functions = append(registration.Functions, function.Function{Name: name})
		return nil
	})
}

func registerCommand(r *remote) *cobra.Command {
	var registration mesh.Registration
	cmd := &cobra.Command{
		Use:   "register ID",
		Short: "Register an agent and print its token",
		Args:  exactly("ID"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			registration.ID = args[0]
			enrolment, err := callAPI[agents.Enrolment](cmd.Context(), client, http.MethodPost, "/v1/agents", registration)
			if err != nil {
				return err
			}
			if enrolment.AMQP != nil {
				return r.reveal(cmd, enrolment, enrolment.AMQP.URL, "Registered %s. Its queue is %s.", enrolment.ID, enrolment.AMQP.Queue)
			}
			return r.reveal(cmd, enrolment, enrolment.Token, "Registered %s.", enrolment.ID)
		}),
	}
	addRegistrationFlags(cmd, &registration)
	cmd.Flags().StringVar((*string)(&registration.Transport), "transport", "", "inbox, or amqp to print a broker URL instead of the token (default the one that the agent has, or inbox)")
	completeFlag(cmd, "transport", mesh.TransportInbox, mesh.TransportAMQP)
	return cmd
}

func unregisterCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use:               "unregister ID",
		Short:             "Unregister an agent",
		Args:              exactly("ID"),
		ValidArgsFunction: r.completeAgent,
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			departed, err := callAPI[mesh.Departed](cmd.Context(), client, http.MethodDelete, api.Path("/v1/agents/%s", args[0]), nil)
			if err != nil {
				return err
			}
			if sole := departed.SoleCapabilities; len(sole) > 0 {
				return r.say(cmd, departed, "Unregistered %s. No agent is left with: %s.", departed.AgentID, strings.Join(sole, ", "))
			}
			return r.say(cmd, departed, "Unregistered %s.", departed.AgentID)
		}),
	}
}

func allowCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use: "allow ID CAPABILITY...", Short: "Let an agent add capabilities when it registers with its own token",
		Args: func(cmd *cobra.Command, args []string) error {
			return exactly("ID", "CAPABILITY")(cmd, args[:min(len(args), 2)])
		},
		ValidArgsFunction: r.completeAgent,
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			more := mesh.Allowance{Capabilities: args[1:]}
			allowed, err := callAPI[mesh.Allowance](cmd.Context(), client, http.MethodPost, api.Path("/v1/agents/%s/allow", args[0]), more)
			if err != nil {
				return err
			}
			return r.say(cmd, allowed, "%s may register with: %s.", args[0], strings.Join(allowed.Capabilities, ", "))
		}),
	}
}

func grantCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use: "grant ID ROLE", Short: "Give an agent the role auditor or analyst, or with none take it away", Args: exactly("ID", "ROLE"),
		ValidArgsFunction: r.completeAgent,
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			var grant mesh.Grant
			if args[1] != "none" {
				grant.Role = access.Role(args[1])
			}
			standing, err := callAPI[agents.Standing](cmd.Context(), client, http.MethodPut, api.Path("/v1/agents/%s/role", args[0]), grant)
			if err != nil {
				return err
			}
			return r.say(cmd, standing, "The role of %s is %s.", standing.ID, args[1])
		}),
	}
}

func tierCommand(r *remote) *cobra.Command {
	var rating mesh.Rating
	cmd := &cobra.Command{
		Use: "tier ID TIER", Short: "Set the risk tier that policy sees: low, medium or high", Args: exactly("ID", "TIER"),
		ValidArgsFunction: r.completeAgent,
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			rating.Tier = guard.Tier(args[1])
			standing, err := callAPI[agents.Standing](cmd.Context(), client, http.MethodPut, api.Path("/v1/agents/%s/tier", args[0]), rating)
			if err != nil {
				return err
			}
			return r.say(cmd, standing, "The tier of %s is %s.", standing.ID, standing.Tier.OrLow())
		}),
	}
	cmd.Flags().StringVar(&rating.Reason, "reason", "", "why, for the record")
	return cmd
}

func sanctionCommand(r *remote, verb, short, done string) *cobra.Command {
	var sanction mesh.Sanction
	cmd := &cobra.Command{
		Use:               verb + " ID",
		Short:             short,
		Args:              exactly("ID"),
		ValidArgsFunction: r.completeAgent,
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			standing, err := callAPI[agents.Standing](cmd.Context(), client, http.MethodPost, api.Path("/v1/agents/%s/%s", args[0], verb), sanction)
			if err != nil {
				return err
			}
			return r.say(cmd, standing, "%s %s.", done, standing.ID)
		}),
	}
	cmd.Flags().StringVar(&sanction.Reason, "reason", "", "why, for the record")
	return cmd
}
