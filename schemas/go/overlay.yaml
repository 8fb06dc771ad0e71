overlay: 1.0.0
info:
  title: The Go client's names and types for the schemas of openapi.json
  version: "1"
actions:
  - description: The client's methods are written by hand, so only the schemas are needed.
    target: $.paths.*
    remove: true

  - description: Without this, each struct would get a map for unknown members and a decoder that rounds large numbers.
    target: $.components.schemas.*.additionalProperties
    remove: true

  - description: Closed sets are plain strings, so that a value from a newer server needs no newer client.
    target: $.components.schemas..enum
    remove: true

  - description: Any JSON value is kept as it was written, unless a type below says otherwise.
    target: $.components.schemas.*.properties[?!@.type && !@['$ref']]
    update: { x-go-type: json.RawMessage }

  - target: $.components.schemas.*.properties['ttl', 'timeout', 'heartbeat_interval', 'retry_in', 'delay', 'backoff', 'max_backoff']
    update: { x-go-type: Duration }

  - target: $.components.schemas.*.properties.traceparent
    update: { x-go-name: TraceParent }

  - description: These are pointers because their zero value means something other than their absence.
    target: $.components.schemas.*.properties['acted', 'if_version', 'min_score', 'notify', 'progress']
    update: { x-go-type-skip-optional-pointer: false }

  - description: So is an object that may be absent.
    target: $.components.schemas.*.properties[?@['$ref']]
    update: { x-go-type-skip-optional-pointer: false }

  - description: >-
      The types of the client. To add one, mark its schema here with x-client.
      A description is the rest of a sentence that begins with the Go name.
    target: $.components.schemas
    update:
      Action:
        x-client: true
        description: is one use of a tool. It is all that an action hash covers.
        properties:
          resource: { x-go-type-skip-optional-pointer: false }
      ActionOutcome:
        x-client: true
        x-go-name: Outcome
        description: is how a try ended. An Error leaves the action in doubt, unless Acted is false.
      ActionState:
        x-client: true
        description: is an action and what became of it.
        properties:
          status: { description: "is waiting, allowed, begun, succeeded, failed, in_doubt, unreported, denied, rejected, expired or withdrawn." }
      Alarm:
        x-client: true
        description: says when a sleep ends.
      AMQPAccess:
        x-client: true
        description: is where an AMQP agent takes its work from.
      Approval:
        x-client: true
        description: is a question or an action that was put to a person.
        properties:
          status: { description: "is pending, approved, rejected, expired, withdrawn or consumed." }
      ApprovalNeeded:
        x-client: true
        description: names the approval that an action waits for.
      Authorization:
        x-client: true
        x-go-name: Decision
        description: is what policy says of an action.
        properties:
          approval: { x-go-type-skip-optional-pointer: true }
          decision: { description: "is allow, deny or require_approval." }
          decision_id: { x-go-name: ID }
          parameters_differ: { x-go-name: Differs }
      Balance:
        x-client: true
        description: is where one period or one tree of a budget stands. Its amounts are exact decimals.
      BudgetState:
        x-client: true
        x-go-name: Budget
        description: is a budget with what is spent of it.
      Cap:
        x-client: true
        description: is the budget that a caller gives a tree of calls.
      Deployment:
        x-client: true
        description: is an install or an upgrade of a Package.
      DeployRequest:
        x-client: true
        description: installs or upgrades a package.
      LogLine:
        x-client: true
        description: is one line of a package's log.
      LogPage:
        x-client: true
        description: is some of the log that one node keeps of a package.
      Manifest:
        x-client: true
        description: is what a package says of itself, and all that it asks for.
      Package:
        x-client: true
        description: is an installed one, with its health.
      PackagePlan:
        x-client: true
        description: is what a package asks for, before any of it has been run.
      PackageProcess:
        x-client: true
        description: is a process of a Package.
      PackageRelease:
        x-client: true
        description: is a package's files, as an admin has set them up.
      Plan:
        x-client: true
        x-go-name: BudgetPlan
        description: is what an admin says of a budget.
      PlannedSecret:
        x-client: true
        description: says where a variable of a package would get its value.
      PlannedServer:
        x-client: true
        description: is one of the gateway that a package could use.
      PlanRequest:
        x-client: true
        description: names the source of a package.
      Sum:
        x-client: true
        description: names the parameter of an action that a budget adds up.
      Overrun:
        x-client: true
        description: says which budget a request would go over, and by how much.
      Opening:
        x-client: true
        x-go-name: Exchange
        description: is one request to a model that is about to be sent.
      Usage:
        x-client: true
        x-go-name: ExchangeUsage
        description: is what the provider says that a request used.
      UsageTotal:
        x-client: true
        description: adds up the exchanges of one agent, model, call or tree.
      CallNote:
        x-client: true
        description: is a Note as the call keeps it.
      CallState:
        x-client: true
        x-go-name: Call
        description: is a call as it stands.
        properties:
          status: { description: "is queued, running, waiting, succeeded, failed, cancelled or timed_out." }
          reason: { description: "is why it is waiting: diverged, in_doubt, question or approval." }
      Claim:
        x-client: true
        description: asks to work on an attempt, or to go on working on it.
      DeadLetter:
        x-client: true
        description: is an event that an agent has not handled, and that is parked.
      Definition:
        x-client: true
        x-go-name: Trigger
        description: is a webhook or a schedule that starts work.
        properties:
          id: { type: string, description: is set by the server. }
          url: { type: string, description: "is where the provider posts. The server sets it." }
      DelayedMessage:
        x-client: true
        description: is a message that was given a Delay or a time, without its payload.
      Enrolment:
        x-client: true
        description: is the answer to a registration.
        properties:
          amqp: { x-go-type-skip-optional-pointer: true }
          triggers: { items: { $ref: "#/components/schemas/Definition" } }
      Failure:
        x-client: true
        description: is why a call, or one attempt at it, did not succeed.
        properties:
          details: { x-go-type: any }
      Finding:
        x-client: true
        description: is a Resolution as the action keeps it.
      Format:
        x-client: true
        description: names the headers of a trigger whose source is hmac or bearer.
      Function:
        x-client: true
        description: is what an agent declares of one of its functions.
      Identity:
        x-client: true
        description: names a person at the provider through which they sign on.
      JournalEntry:
        x-client: true
        description: is one thing that a function has done.
        properties:
          kind: { description: "is step, message, memory, model, sleep, child, question, action or error." }
      KeyRequest:
        x-client: true
        x-go-name: Key
        description: is a credential for a person or a program that is not an agent.
        properties:
          id: { type: string, description: is set by the server. }
          token: { type: string, description: is set by the server. }
      HeldSecret:
        x-client: true
        description: names what has a secret.
      HeldToken:
        x-client: true
        description: describes a token, and does not give it away.
      KeyStatus:
        x-client: true
        description: is a key and whether it works.
      Leave:
        x-client: true
        description: lets an agent run a tool once.
      Letter:
        x-client: true
        x-go-name: Message
        description: is a payload for one agent, for the holders of a capability, or with the Pattern "broadcast" for all.
        # A nil Payload is sent as null. The name of a recorded send depends on that.
        required: [payload]
        properties:
          payload: { x-go-type: any, description: is any value that encodes as JSON. }
      Limit:
        x-client: true
        description: bounds the attempts of a function, across all of its replicas.
        properties:
          per: { x-go-type: Duration }
      MailFailure:
        x-client: true
        description: says that a handler could not deal with an event.
      MasterKeyChange:
        x-client: true
        description: is the answer to a rotation or a retirement of the master key.
      MasterKeyInfo:
        x-client: true
        description: describes one master key.
      MasterKeyStatus:
        x-client: true
        description: is how a mesh stands with its master keys.
      NewToken:
        x-client: true
        description: is an agent's token, which is shown only once.
        properties:
          amqp: { x-go-type-skip-optional-pointer: true }
      Note:
        x-client: true
        description: is what a function says of its work. Progress is from 0 to 100.
      OutputItem:
        x-client: true
        x-go-name: Output
        description: is some of a call's output, or news of it.
        properties:
          type: { description: "is text, restart, gap, truncated or end. After a restart, drop the text that you have." }
      OutputPage:
        x-client: true
        description: is the output that follows a cursor.
      OutputReceipt:
        x-client: true
        description: says where an attempt's output stands after a write.
      OutputToken:
        x-client: true
        description: lets its holder follow one call's output.
      OutputTokenRequest:
        x-client: true
        description: asks for an OutputToken.
      Pause:
        x-client: true
        x-go-name: Question
        description: is what a function asks a person.
        properties:
          details: { x-go-type: any }
      OfferedTool:
        x-client: true
        description: is a pinned tool that an agent may use.
      Pin:
        x-client: true
        description: is a person's word on one tool of a server.
        properties:
          mutates_state: { x-go-type-skip-optional-pointer: false }
      Profile:
        x-client: true
        description: is how an agent likes to be addressed.
        properties:
          personality: { x-go-type: any }
      Redaction:
        x-client: true
        description: names the fields that policy blanks, for each of those who would see them.
      Registration:
        x-client: true
        description: is what an agent says about itself.
      RenewedKey:
        x-client: true
        description: is a key's token under the current master key.
      Report:
        x-client: true
        description: is how an attempt went.
      Request:
        x-client: true
        description: asks for a call of a Target, written agent.function, or of a Function on any holder of a Capability.
        properties:
          input: { x-go-type: any }
          budget: { x-go-name: Budget }
      Resolution:
        x-client: true
        description: is what a person has found out about an action in doubt.
        properties:
          result: { x-go-type: any }
      RetryPolicy:
        x-client: true
        description: says how a call is tried again. With one, any error gets another attempt.
      Revocation:
        x-client: true
        description: says what is to end with a key.
      RevokedKey:
        x-client: true
        description: is a key that has been revoked, and what it leaves behind.
      RotationRequest:
        x-client: true
        description: asks for a new master key.
      Ruling:
        x-client: true
        x-go-name: Answer
        description: is what a person says. ActionHash is that of the action which they saw, and empty for a question.
        properties:
          response: { x-go-type: any }
      Search:
        x-client: true
        description: asks for the entries whose embeddings are nearest to one.
        properties:
          embedding: { x-go-type: "[]float32" }
          filter: { x-go-type: "map[string]any" }
      SecretList:
        x-client: true
        description: has some of the secrets that a mesh uses.
      TokenList:
        x-client: true
        description: has the tokens of some master keys.
      Sent:
        x-client: true
        description: says whose inboxes a message is in.
      Server:
        x-client: true
        description: is an MCP server behind the gateway.
      ServerSetup:
        x-client: true
        description: is how to reach an MCP server, and who may use it.
      ServerTool:
        x-client: true
        description: is one of a Server's tools.
      Setback:
        x-client: true
        description: says what a reader does after a failure.
        properties:
          status: { description: "is retrying, or else parked or acked, and the reader goes on with the next event." }
      Sleep:
        x-client: true
        description: asks when a sleep ends.
      Start:
        x-client: true
        description: names what is about to run, and where.
      Step:
        x-client: true
        description: is the result of some work inside a function, or with a Try one of its failures.
      Table:
        x-client: true
        description: is the result of a query. Its numbers are json.Numbers.
        properties:
          rows: { x-go-type: "[][]any" }
      Erasure:
        x-client: true
        description: is one as it stands.
      ErasureReport:
        x-client: true
        description: is an erasure, with the events that it found.
      ErasureRequest:
        x-client: true
        description: asks for an erasure.
      HoldRelease:
        x-client: true
        description: asks for the end of a legal hold.
      HoldTerms:
        x-client: true
        description: say what a legal hold covers.
      LegalHold:
        x-client: true
        description: keeps some events from being erased.
      MemoryToErase:
        x-client: true
        description: is one key of memory, or a whole scope.
      Retention:
        x-client: true
        description: asks for payloads to be erased at an age.
      RetentionRule:
        x-client: true
        description: says for how long the payloads of a kind are kept.
      SelectedEvent:
        x-client: true
        description: is an event that an erasure found.
      HeldWork:
        x-client: true
        description: is a call, an action, a trigger's delivery or a delayed message that a restore has held.
      ReleasedWork:
        x-client: true
        description: is the answer to a release of held work.
      Try:
        x-client: true
        description: is one run of an action's tool.
      ToolAnswer:
        x-client: true
        description: is where a ToolUse stands.
        properties:
          status: { description: "is succeeded, pending, failed, denied, rejected, expired or withdrawn." }
      ToolUse:
        x-client: true
        description: asks the gateway to run a tool.
      WantedSecret:
        x-client: true
        description: is a variable of a package whose value is a secret.
      Webhook:
        x-client: true
        description: is where the outcome of a call is posted.
      Write:
        x-client: true
        description: is a value and what goes with it.
        properties:
          embedding: { x-go-type: "[]float32" }
          if_version: { x-go-type: int64 }
          metadata: { x-go-type: any }
          value: { x-go-type: any }

  - description: A function's journal stores a Sent, and the count is the length of the recipients.
    target: $.components.schemas.Sent.properties.count
    remove: true

  - description: The client has no type for the other schemas.
    target: $.components.schemas[?!@['x-client']]
    remove: true
