// For breakdown.py: the least that makes dsh run a turn, with a `bash` that does nothing.
export const inject = ['agents', 'loader', 'tools']

export async function apply(ctx, { sessionId, cwd }) {
  const { createUserMessage } = await ctx.loader.import('@deepseek-ai/dsh-llm')
  const content = [{ type: 'text', text: 'Go on.' }]
  ctx.tools.register({
    name: 'bash',
    description: 'Does nothing.',
    parameters: { type: 'object' },
    output: { schema: { type: 'object' }, render: () => content },
    execute: async () => ({}),
  })
  ctx.get('appReady').onReady(async () => {
    const agentOptions = { provider: 'deepseek-official', model: 'deepseek-flash' }
    const { agent } = await ctx.agents.create({ sessionId, meta: { cwd }, agentOptions })
    agent.followup(createUserMessage({ content, source: { kind: 'user' } }))
    await agent.whenIdle()
    process.exit(0)
  })
}
