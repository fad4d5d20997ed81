// Puts a session's slash commands into dsh's menu. They depend on its mode and its folder.
export function forwardCommands(ctx, bridge, off) {
  const offered = new WeakMap()

  async function handler(name, { agent, rawInput, signal }) {
    const line = `/${name}${rawInput}`
    try {
      const text = await bridge.call('command', { agent: bridge.describe(agent), line }, signal)
      if (text !== null) return { kind: 'success', text }
      agent.followup(bridge.message(line, { kind: 'user' }))
      return { kind: 'success' }
    } catch (error) {
      return { kind: 'error', text: error.message }
    }
  }

  function register(scope, commands) {
    for (const { name, description, hint } of commands) {
      const input = hint ? { hint } : undefined
      try {
        scope.commands.register({ name, description, input, handler: call => handler(name, call) })
      } catch (error) {
        off(`/${name}: ${error.message}`)
      }
    }
  }

  async function replace(agent, earlier) {
    await (await earlier)?.withdraw()
    if (!bridge.owns(agent) || agent.session.header.origin === 'subagent') return
    try {
      const commands = await bridge.call('commands', { agent: bridge.describe(agent) })
      const fiber = agent.ctx.inject(['commands'], scope => register(scope, commands))
      await fiber
      return { withdraw: () => fiber.dispose() }
    } catch (error) {
      off(error)
      return { failed: true, withdraw() {} }
    }
  }

  async function offer(agent) {
    if (agent) await offered.set(agent, replace(agent, offered.get(agent))).get(agent)
  }

  ctx.on('agent/created', ({ agent }) => offer(agent))
  ctx.on('agent-preset/selected', id => offer(ctx.agents.get(id)))
  // Once the user has repaired the sidecar or a setting, the next message brings them back.
  ctx.on('agent/inbox/claimed', async ({ agent }) => {
    if ((await offered.get(agent))?.failed) await offer(agent)
  })
}
