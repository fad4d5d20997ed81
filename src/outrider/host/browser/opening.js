// The address that `outrider web` prints ends in #outrider, which opens a chat in its folder.
parts.push({
  what: 'opening the project',
  needs: ['workspaces', 'uiWorkspace'],
  async start(ctx) {
    if (location.hash !== '#outrider') return
    history.replaceState(null, '', location.pathname) // so that a reload keeps the chat
    const path = await ask('directory')
    if (!path) return
    const { workspaceId } = await ctx.workspaces.create({ path })
    await ctx.uiWorkspace.openWorkspace(workspaceId)
  },
})
