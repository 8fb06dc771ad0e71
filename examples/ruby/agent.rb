# frozen_string_literal: true

# An agent on Ruby's stock gRPC client. It prints its mail, and serves the function shout.
# ../README.md says how to generate the client and run it.

require 'json'
require 'uri'
require 'parley/v1/mesh_services_pb'

# Agent keeps one stream open to the mesh, and opens another when that one breaks.
class Agent
  FUNCTIONS = [{ name: 'shout', input_schema: { type: 'string' } }].freeze
  HEARTBEAT_SECONDS = 10
  # The client takes 4 MiB by default, and a message may have 8.
  CHANNEL = { 'grpc.max_receive_message_length' => -1 }.freeze

  def initialize(url, token)
    credentials = url.scheme == 'https' ? GRPC::Core::ChannelCredentials.new : :this_channel_is_insecure
    @mesh = Parley::V1::Mesh::Stub.new("#{url.host}:#{url.port}", credentials, channel_args: CHANNEL)
    @metadata = { 'authorization' => "Bearer #{token}" }
  end

  def run
    attach
  rescue GRPC::Unavailable, GRPC::ResourceExhausted, GRPC::Internal => e
    warn "reconnecting after #{e.details}"
    sleep 1
    retry
  end

  # Closing our side has the server answer what is left, and end the stream.
  def stop
    @stopping = true
    @outbox&.close
  end

  private

  def attach
    outbox = @outbox = Queue.new
    return if @stopping

    command('register', functions: FUNCTIONS)
    command('credit', count: 10, calls: 1)
    heartbeats = Thread.new { beat }
    @mesh.attach(Enumerator.produce { outbox.pop or raise StopIteration }, metadata: @metadata).each { |response| handle(response) }
  ensure
    heartbeats&.kill
    outbox.close
  end

  def beat
    loop do
      sleep HEARTBEAT_SECONDS
      command('heartbeat')
    end
  end

  def handle(response)
    case response.kind
    when :mail then read(response.mail)
    when :call then serve(parse(response.call.event)['data'])
    when :problem then warn "#{response.problem.code}: #{response.problem.detail}"
    end
  end

  def read(mail)
    event = parse(mail.event)
    puts "#{event['source']} says #{JSON.generate(event['data'], max_nesting: false)}"
    command('ack', cursor: mail.cursor)
    command('credit', count: 1)
  end

  def serve(offer)
    command('calls.result', call_id: offer['call_id'], attempt: offer['attempt'], result: offer['input'].upcase)
    command('credit', calls: 1)
  end

  # A command without an id is answered only if it fails.
  def command(name, **body)
    @outbox << Parley::V1::AttachRequest.new(command: name, body: JSON.generate(body).b)
  rescue ClosedQueueError
    nil # Mail that is not acked comes again, and so does a call that has no result.
  end

  # Data may nest deeper than JSON.parse allows by default.
  def parse(bytes) = JSON.parse(bytes.dup.force_encoding('UTF-8'), max_nesting: false)
end

$stdout.sync = true
agent = Agent.new(URI(ENV.fetch('PARLEY_URL', 'http://127.0.0.1:7420')), ENV.fetch('PARLEY_TOKEN'))
%w[INT TERM].each { |signal| trap(signal) { agent.stop } }
agent.run
