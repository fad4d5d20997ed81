// The page's way to the sidecar. It is part of dsh's gateway, so dsh checks cookie and origin,
// and it reaches only the sidecar's `page.*` methods.
export async function joinGateway(ctx, bridge) {
  const { Remote, TypertRemoteService } = await ctx.loader.import('@deepseek-ai/dsh-typert-protocol')

  async function describe(session) {
    const { agent, error } = await ctx.sessionController.resolveAgent(session)
    if (error) throw error
    if (!bridge.owns(agent)) throw new Error('This chat is not in one of Outrider’s modes.')
    return bridge.describe(agent)
  }

  /** dsh's composer goes by the log, where only `/plan` itself would leave a mark. */
  function showPlanMode(chat, active) {
    const session = ctx.get('agents').get(chat)?.session
    const shown = session && ctx.get('sessionProjections').stateOf(session, 'plan')
    if (shown && (shown.wanted ?? shown.active) !== active) session.append('plan/mode', { active })
  }

  // The gateway reads the names of a method's parameters from its source, and reserves `session`.
  class Api extends TypertRemoteService {
    constructor(scope) {
      super(scope, 'outriderApi')
      const at = name => ({ name, addInitializer: initialise => initialise.call(this) })
      Remote(this.call, at('call'))
      Remote({ mode: 'stream' })(this.watch, at('watch'))
    }

    async call(method, params, chat, signal) {
      try {
        const agent = chat ? await describe(chat) : undefined
        return { value: await bridge.call(`page.${method}`, { ...params, agent }, signal) }
      } catch (error) {
        return { error: error.message }
      }
    }

    async *watch(chat, signal) {
      try {
        while (!signal.aborted) {
          const view = await bridge.call('page.view', { agent: await describe(chat) }, signal)
          showPlanMode(chat, view.status.planning)
          yield { view }
          const seen = { session: chat, version: view.version, check: view.status.check }
          await bridge.call('page.changed', seen, signal)
        }
      } catch (error) {
        if (!signal.aborted) yield { error: error.message }
      }
    }
  }
  ctx.plugin(Api)
}
