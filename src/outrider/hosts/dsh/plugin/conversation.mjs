// The operations on a conversation: opening and branching it, speaking in it, and reading it.
import { textOf } from './events.mjs'

function said({ type, data, surfaceOp, time }, turn) {
  if (type === 'tool/call') return { kind: 'tool', text: data.arguments, id: data.callId, name: data.name }
  if (surfaceOp !== 'append') return [] // compaction's rewrites
  if (type === 'user/message' && data.source.kind === 'user') {
    return { kind: 'user', text: textOf(data.content), turn, time: time / 1000 }
  }
  if (type === 'assistant/message') {
    const shown = data.message.content.filter(block => ['text', 'reasoning'].includes(block.type))
    return shown.map(block => ({ kind: block.type, text: block.text }))
  }
  if (type !== 'tool/result') return []
  const { content, toolCallId: id, isError: failed } = data.message
  return { kind: 'tool-result', text: textOf(content), id, failed, diffs: data.meta?.diffs }
}

export function conversationOperations(ctx, bridge, live, service) {
  const handles = new Map()

  /** Without opening it, so that it may be open in another process. */
  async function read(id) {
    const observed = await service('sessionQuery').observeSession(id)
    try {
      return { header: observed.header, events: [...observed.events] }
    } finally {
      observed[Symbol.dispose]()
    }
  }

  return {
    async 'session.open'({ id, cwd, resume, mode }) {
      const opening = resume
        ? ctx.agents.resume({ resumeSessionId: id, agentOptions: {} })
        : ctx.agents.create({ sessionId: id, meta: { cwd, agentPreset: mode ?? undefined }, agentOptions: {} })
      handles.set(id, await opening)
      await fetch('data:,') // Node loads its HTTP client on first use, which a chat can do while idle
    },

    async 'session.fork'({ id, source, turns, cwd }) {
      const { buildForkSeed } = await ctx.loader.import('@deepseek-ai/dsh-session')
      const { header, events } = await read(source)
      const last = turns ? events.filter(event => event.type === 'turn/end')[turns - 1] : events.at(-1)
      handles.set(id, await ctx.agents.create({
        sessionId: id,
        seed: buildForkSeed(events, last.seq),
        inheritedEventCount: last.seq + 1,
        meta: { cwd: cwd ?? header.cwd, agentPreset: header.agentPreset, parentSession: source, isSeeded: true },
        agentOptions: {},
      }))
      await ctx.sessions.flush(live(id).session)
    },

    async 'session.close'({ id }) {
      await handles.get(id)?.dispose()
      handles.delete(id)
    },

    async sees({ provider, model }) {
      return (await ctx.llm.resolveModelInfo(provider, model)).inputModalities?.includes('image') ?? true
    },

    images: ({ images }) =>
      service('attachments').admitPromptContent(images.map(image => ({ type: 'image', ...image }))),

    async prompt({ agent: id, text, images }) {
      const agent = live(id)
      agent.followup(bridge.message(text, { kind: 'user' }, images))
      await agent.whenIdle()
      // Steering that a failed turn never read must not turn up in the next one.
      for (const { id: unread, source } of agent.inbox.nextStep.slice()) {
        if (source.kind === 'user') agent.inbox.remove(unread)
      }
      await ctx.sessions.flush(agent.session)
    },

    steer({ agent: id, text, images }) {
      const agent = live(id)
      if (agent.status !== 'running') return false
      agent.inject(bridge.message(text, { kind: 'user' }, images))
      return true
    },

    async transcript({ agent }) {
      let turn = 0
      const { events } = await read(agent)
      return events.flatMap(event => said(event, event.type === 'turn/end' ? ++turn : turn))
    },

    context({ agent }) {
      const { session } = live(agent)
      const parts = session.deriveMessages().map(({ role, source, content }) => ({
        kind: role === 'user' ? source.kind : role,
        topic: source?.topic,
        size: JSON.stringify(content).length,
      }))
      const tools = session.requestHeader()?.tools
      return tools ? [...parts, { kind: 'tools', size: JSON.stringify(tools).length }] : parts
    },

    async compact({ agent, wish }, signal) {
      const own = ctx.get('agentPresets')?.serviceFor(live(agent), 'compaction')
      const unlisten = ctx.on('llm/stream', (options, next) => {
        if (wish && options.sessionId === agent) options.messages.push(bridge.message(wish, { kind: 'user' }))
        return next()
      })
      try {
        return Boolean(await (own ?? service('compaction')).compactNow(live(agent), signal))
      } finally {
        unlisten()
      }
    },
  }
}
