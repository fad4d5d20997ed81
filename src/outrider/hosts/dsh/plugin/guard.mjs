// A row of each of Outrider's presets. dsh refuses a preset while one of its rows lacks a service,
// so without the bridge no chat runs in these modes.
export const inject = ['outrider']
export function apply() {}
