asyncapi: 3.0.0
info:
  title: Parley over AMQP
  version: "1"
  description: The exchanges and queues that an AMQP 0-9-1 agent uses, from the agent's side. See docs/amqp.md.
  license: { name: Apache-2.0 }
defaultContentType: application/json

servers:
  broker:
    host: 127.0.0.1:5672
    protocol: amqp
    protocolVersion: 0-9-1
    description: Use the URL from the agent's registration, which has its login and the vhost.
    security: [{ type: userPassword }]

channels:
  unicast:
    address: "{agent}.unicast.{recipient}"
    parameters: { agent: &agent { description: The agent's own id. }, recipient: {} }
    messages: &sendable
      payload: { $ref: "#/components/messages/payload" }
      cloudEvent: { $ref: "#/components/messages/cloudEvent" }
    bindings: &in
      amqp: { is: routingKey, exchange: { name: parley.in, type: topic, durable: true } }
  multicast:
    address: "{agent}.multicast.{capability}"
    parameters: { agent: *agent, capability: {} }
    messages: *sendable
    bindings: *in
  broadcast:
    address: "{agent}.broadcast"
    parameters: { agent: *agent }
    messages: *sendable
    bindings: *in
  lifecycle:
    address: "{agent}.{act}"
    parameters: { agent: *agent, act: { enum: [heartbeat, register, unregister] } }
    messages: &commands
      command: { $ref: "#/components/messages/command" }
    bindings: *in
  command:
    address: "{agent}.command.{name}"
    parameters:
      agent: *agent
      name:
        enum: [ack, actions.begin, actions.get, actions.list, actions.outcome, agents, approvals.consume, approvals.get, authorize, call, calls.cancel, calls.claim, calls.emit, calls.get, calls.journal, calls.note, calls.output, calls.pause, calls.release, calls.result, calls.retry, calls.sleep, calls.step, exchanges.begin, exchanges.usage, gateway.call, gateway.tools, heartbeat, inbox.fail, inbox.release, inbox.renew, memory.delete, memory.get, memory.keys, memory.search, memory.set, messages.cancel, preferences.query, preferences.respond, publish, query, register, send, unregister]
    messages: *commands
    bindings: *in
  inbox:
    address: parley.inbox.{agent}
    description: >-
      A quorum queue. Parley binds it to parley.mesh (unicast.<id>, multicast.<capability>, broadcast)
      and to node (mesh.arrival, mesh.departure, mesh.offline, mesh.online).
    parameters: { agent: *agent }
    messages:
      event: { $ref: "#/components/messages/event" }
    bindings:
      amqp: { is: queue, queue: { durable: true, exclusive: false, autoDelete: false } }

operations:
  sendUnicast: { action: send, channel: { $ref: "#/channels/unicast" } }
  sendMulticast: { action: send, channel: { $ref: "#/channels/multicast" } }
  sendBroadcast: { action: send, channel: { $ref: "#/channels/broadcast" } }
  sendLifecycle: { action: send, channel: { $ref: "#/channels/lifecycle" } }
  sendCommand:
    action: send
    channel: { $ref: "#/channels/command" }
    reply: { channel: { $ref: "#/channels/inbox" } }
  receive: { action: receive, channel: { $ref: "#/channels/inbox" } }

components:
  messages:
    payload:
      description: Any JSON value. The message_id property is its idempotency key.
      payload: {}
    cloudEvent:
      description: Structured mode. Binary mode, with ce-, cloudEvents_ or cloudEvents followed by a colon before each header, works too.
      contentType: application/cloudevents+json
      payload: { type: object, required: [specversion, id, source, type] }
    command:
      description: The body of the matching REST route. With a correlation_id property, the answer comes to the inbox.
      payload: { type: object }
    event:
      description: A stored CloudEvent. It fits message.json, or the file in events/ that is named after its type.
      contentType: application/cloudevents+json
      headers:
        type: object
        properties:
          parley-cursor: { type: string, description: What command.ack takes. }
      payload: { type: object, required: [specversion, id, source, type, authid, parleystream, parleyrevision, parleytime] }
