// Forwards an agent's loop to the sidecar and applies its answers. A failed call throws, which
// ends the turn: without the sidecar no request is sent and no tool runs.
import { shallow } from './nesting.mjs'
import { meter } from './requests.mjs'

const OUTERMOST = { prepend: true }
const FINISHED = { type: 'text', text: 'This call had finished when the turn was stopped:\n' }
export const textOf = blocks => blocks.flatMap(b => (b.type === 'text' ? [b.text] : [])).join('\n')

export function forwardEvents(ctx, bridge) {
  const attached = new WeakSet()
  // Late on purpose: a blank chat can still change its mode, and the last listener is outermost.
  ctx.on('agent/inbox/claimed', ({ agent }) => {
    if (attached.has(agent) || !bridge.owns(agent)) return
    attached.add(agent)
    forwardSteps(agent, bridge)
    forwardTools(agent, bridge)
    forwardEndings(agent, bridge)
  })
  ctx.on('llm/stream', (options, next) => {
    const agent = options.sessionId && ctx.agents.get(options.sessionId)
    return agent && bridge.owns(agent) ? meter(bridge, agent, options, () => shallow(next())) : next()
  })
}

function note(bridge, { text, topic, digest, summary, objection }) {
  const marks = topic ? { topic, digest } : objection && { objection }
  return bridge.message(text, { kind: 'outrider', form: 'notice', summary, ...marks })
}

/** What the conversation holds now. Resume, fork and compaction are all seen through this. */
function history(session) {
  const sources = session.deriveMessages().map(message => message.source)
  const told = sources.filter(source => source?.kind === 'outrider' && source.topic)
  const events = session.snapshotEvents()
  const compacted = events.findLastIndex(event => event.type === 'compaction/summary')
  const replied = events.findLastIndex(e => e.type === 'assistant/message' && !e.data.interrupted)
  return {
    topics: Object.fromEntries(told.map(source => [source.topic, source.digest])),
    epoch: compacted + 1,
    replied: replied > compacted,
    pruned: events.filter(event => event.type === 'compaction/prune').length,
  }
}

function forwardSteps(agent, bridge) {
  let assembly, route, generation

  // dsh assembles before it compacts and not again on a retry, so the lists are filled in place.
  function offer(plan) {
    route = plan.route
    if (Object.isFrozen(assembly.tools)) assembly.tools = [] // it has been sent
    assembly.tools.splice(0, Infinity, ...plan.listed)
    for (const [name, parallel] of Object.entries(plan.own)) register(agent, name, parallel)
  }

  agent.ctx.systemPrompt.context({ name: 'working-directory:current', order: 100, text: '' })
  agent.ctx.on('system-prompt/assemble', async (_assembly, _context, next) => {
    assembly = { ...(await next()), sections: [], contexts: [], tools: [] }
    return assembly
  }, OUTERMOST)

  agent.ctx.on('agent/pre-step', async ({ step, signal }, next) => {
    assembly.contexts = [] // again, as a plugin that was loaded later has had the last word
    const decision = await next()
    if (decision.kind === 'reject') return decision
    const { session } = agent
    const stale = step === 1 || generation !== session.surface.contentGeneration
    generation = session.surface.contentGeneration
    const incoming = decision.messages
    const plan = await bridge.call('step', {
      agent: bridge.describe(agent),
      number: step,
      messages: incoming.map(m => ({ kind: m.source.kind, text: textOf(m.content) })),
      history: stale ? history(session) : undefined,
    }, signal).catch(error => {
      // dsh logs a message only once its step starts, so the page would lose what was typed.
      const typed = incoming.filter(m => m.source.kind === 'user' && !signal.aborted)
      if (bridge.modeOf(agent) && step === 1) for (const message of typed) agent.inject(message)
      throw error
    })
    if (!plan) return { kind: 'enter', messages: [] }
    offer(plan.offer)
    assembly.sections.push({ name: 'outrider', text: plan.system, interpolate: false })
    const messages = plan.messages.map(m => (typeof m === 'number' ? incoming[m] : note(bridge, m)))
    return { kind: 'enter', messages, startsRequestSeries: plan.replaces }
  }, OUTERMOST)

  agent.ctx.on('agent/request', async (_request, next) => {
    await next()
    return route
  }, OUTERMOST)

  agent.ctx.on('agent/request-error', async ({ failure, signal }, next) => {
    const retry = await bridge.call('failure', { agent: agent.id, ...failure }, signal)
    if (!retry) return next()
    offer(retry)
    return { kind: 'retry' }
  }, OUTERMOST)
}

const registered = new WeakMap()

function register(agent, name, parallel) {
  const names = registered.get(agent) ?? new Set()
  if (!names.has(name)) agent.ctx.tools.register(placeholder(name, parallel))
  registered.set(agent, names.add(name))
}

/** dsh only accepts results of registered tools. The call itself is answered in `forwardTools`. */
function placeholder(name, parallel) {
  return {
    name,
    description: name,
    parameters: { type: 'object' },
    isConcurrencySafe: () => parallel,
    output: {
      schema: { type: 'object' },
      render: (_arguments, value) => value.content,
      presentationMeta: (_arguments, value) => value.meta,
    },
    execute: () => Promise.reject(new Error(`${name} can only be called by the model.`)),
  }
}

let lastCall = 0

function forwardTools(agent, bridge) {
  // dsh renders its own tools' results from their values, so the sidecar's text goes in afterwards.
  const reworded = new Map()
  agent.ctx.on('tools/post-execute', async ({ callId, signal, parent }, result, next) => {
    const content = reworded.get(callId)
    reworded.delete(callId)
    const decision = await next()
    // Results are logged in order, and a stop makes dsh drop those that wait behind a slower call.
    // It spares only failures.
    if (signal.aborted && !result.isError && parent === undefined && decision.kind === 'accept') {
      return { kind: 'block', feedback: [FINISHED, ...(content ?? result.content)] }
    }
    return content && !result.isError && decision.kind === 'accept' ? { ...decision, content } : decision
  }, OUTERMOST)

  agent.ctx.on('tools/execute', async (exec, next) => {
    if (exec.parent !== undefined) return next() // started by `tool.run`, so already judged
    const id = ++lastCall
    const call = { exec, next, result: undefined }
    bridge.calls.set(id, call)
    try {
      const { name, signal, callId } = exec
      const request = { agent: agent.id, id, callId, name, arguments: JSON.stringify(exec.arguments) }
      const { text, failed, meta } = await bridge.call('tool', request, signal)
      const images = call.result?.content.filter(block => block.type !== 'text') ?? []
      const content = [{ type: 'text', text }, ...images]
      if (failed) return { isError: true, error: { message: text }, content, meta }
      if (call.direct) {
        if (text !== textOf(call.result.content)) reworded.set(exec.callId, content)
        return call.result
      }
      register(agent, name, false) // the sidecar may know the tool by another name, or only now
      return { isError: false, value: { content, meta } }
    } finally {
      bridge.calls.delete(id)
    }
  }, OUTERMOST)
}

function forwardEndings(agent, bridge) {
  agent.ctx.on('agent/turn-stopping', async ({ signal }) => {
    for (const message of await bridge.call('finish', { agent: agent.id }, signal)) {
      agent.steer(note(bridge, message))
    }
  })
  agent.ctx.on('agent/inbox/inserted', ({ message }) => {
    const { kind, senderSessionId } = message.source
    // dsh announces every follow-up's end, but its answer goes back through `child.run`.
    if (kind === 'subagent-settled' && bridge.awaited.delete(senderSessionId)) {
      agent.inbox.remove(message.id)
    } else if (kind !== 'outrider' && agent.inbox.nextStep.length) {
      bridge.notify('steered', { agent: agent.id })
    }
  })
  agent.ctx.on('session/event', (session, { type, data }) => {
    if (session !== agent.session || type !== 'turn/end') return
    bridge.notify('ended', { agent: agent.id, reason: data.reason.kind, failure: data.reason.error })
  })
}
